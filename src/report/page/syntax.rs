//! Finds the comments, strings, numbers and keywords in the lines of a diff, to colour them.
//!
//! A hunk is only a fragment, and a page may hold megabytes of them, so this is one pass over the
//! text and no parser. What it gets wrong costs a colour, and ends with the hunk.

struct Syntax {
    /// The extensions, or whole names, of its files.
    files: &'static str,
    line_comment: &'static [&'static str],
    /// What opens and closes each comment or string that may go over several lines, and its class.
    blocks: &'static [Block],
    /// The quotes of strings that end on their own line.
    quotes: &'static str,
    keywords: &'static str,
}

type Block = (&'static str, &'static str, &'static str);

const COMMENT: &str = "comment";
const STRING: &str = "string";
const C_COMMENT: Block = ("/*", "*/", COMMENT);
const TRIPLE_QUOTES: Block = (r#"""""#, r#"""""#, STRING);

const SYNTAXES: &[Syntax] = &[
    Syntax {
        files: "rs",
        line_comment: &["//"],
        blocks: &[C_COMMENT, ("'\"", "'", STRING)],
        quotes: "\"",
        keywords: "as async await break const continue crate dyn else enum false fn for if impl in let \
            loop match mod move mut pub ref return self Self static struct super trait true type unsafe \
            use where while",
    },
    Syntax {
        files: "py pyi",
        line_comment: &["#"],
        blocks: &[TRIPLE_QUOTES, ("'''", "'''", STRING)],
        quotes: "\"'",
        keywords: "False None True and as assert async await break class continue def del elif else \
            except finally for from global if import in is lambda nonlocal not or pass raise return try \
            while with yield",
    },
    Syntax {
        files: "js jsx mjs cjs ts tsx mts cts",
        line_comment: &["//"],
        blocks: &[C_COMMENT, ("`", "`", STRING)],
        quotes: "\"'",
        keywords: "as async await break case catch class const continue default delete do else enum \
            export extends false finally for from function if implements import in instanceof interface \
            let new null of return static switch this throw true try type typeof undefined var void \
            while yield",
    },
    Syntax {
        files: "go",
        line_comment: &["//"],
        blocks: &[C_COMMENT, ("`", "`", STRING)],
        quotes: "\"'",
        keywords: "break case chan const continue default defer else false for func go goto if import \
            interface map nil package range return select struct switch true type var",
    },
    Syntax {
        files: "c h cc cpp hpp cs java kt kts scala swift dart php gradle proto zig",
        line_comment: &["//"],
        blocks: &[C_COMMENT, TRIPLE_QUOTES],
        quotes: "\"'",
        keywords: "abstract async auto await bool boolean break case catch char class const continue \
            default do double else enum extends false final finally float for foreach fun func function \
            if implements import int interface let long namespace new null nullptr override package \
            private protected public return static struct switch this throw throws true try typedef \
            unsigned using val var void while",
    },
    Syntax {
        files: "rb rake Gemfile Rakefile ex exs",
        line_comment: &["#"],
        blocks: &[],
        quotes: "\"'",
        keywords: "and begin case class def defmodule defp do else elsif end ensure false if in module \
            nil not or require rescue return self then true unless until when while yield",
    },
    Syntax {
        files: "sh bash zsh fish Makefile mk Dockerfile",
        line_comment: &["#"],
        blocks: &[],
        quotes: "\"'",
        keywords: "case do done elif else esac export fi for function if in local return then until while",
    },
    Syntax {
        files: "toml yml yaml ini cfg tf json",
        line_comment: &["#"],
        blocks: &[TRIPLE_QUOTES],
        quotes: "\"'",
        keywords: "false null true",
    },
    Syntax {
        files: "sql",
        line_comment: &["--"],
        blocks: &[C_COMMENT],
        quotes: "'",
        keywords: "ADD ALTER AND AS BY CREATE DEFAULT DELETE DROP FROM GROUP INDEX INSERT INTO JOIN KEY \
            NOT NULL ON OR ORDER PRIMARY SELECT SET TABLE UPDATE VALUES WHERE",
    },
    Syntax {
        files: "css scss",
        line_comment: &[],
        blocks: &[C_COMMENT],
        quotes: "\"'",
        keywords: "",
    },
    Syntax {
        files: "html xml svg vue svelte",
        line_comment: &[],
        blocks: &[("<!--", "-->", COMMENT)],
        quotes: "\"",
        keywords: "",
    },
];

/// The version of a file that a line of its diff is in.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Old,
    New,
    Both,
}

/// By default it colours nothing.
#[derive(Default)]
pub struct Lexer {
    syntax: Option<&'static Syntax>,
    keywords: Vec<&'static str>,
    /// The block that is open in the old version, and in the new.
    open: [Option<&'static Block>; 2],
}

impl Lexer {
    pub fn for_file(path: &str) -> Lexer {
        let ending = path.rsplit(['/', '.']).next().unwrap_or_default();
        let syntax = SYNTAXES.iter().find(|it| it.files.split(' ').any(|name| name == ending));
        let keywords = syntax.iter().flat_map(|it| it.keywords.split_whitespace()).collect();
        Lexer { syntax, keywords, ..Lexer::default() }
    }

    /// Some lines are left out here, so nothing is known to be open.
    pub fn skip(&mut self) {
        self.open = [None; 2];
    }

    /// The whole of a line in pieces, each with its class in `style.css` if it has one.
    pub fn line<'a>(&mut self, line: &'a str, side: Side) -> Vec<(Option<&'static str>, &'a str)> {
        let Some(syntax) = self.syntax else { return vec![(None, line)] };
        let mut open = self.open[usize::from(side != Side::Old)];
        let (mut pieces, mut at) = (Vec::new(), 0);
        while at < line.len() {
            let (class, length) = self.token(syntax, &line[..at], &line[at..], &mut open);
            pieces.push((class, &line[at..at + length]));
            at += length;
        }
        for (block, own) in self.open.iter_mut().zip([Side::Old, Side::New]) {
            if side == own || side == Side::Both {
                *block = open;
            }
        }
        pieces
    }

    /// The class and the length of what `rest` starts with.
    fn token(
        &self,
        syntax: &'static Syntax,
        before: &str,
        rest: &str,
        open: &mut Option<&'static Block>,
    ) -> (Option<&'static str>, usize) {
        let starts = || syntax.blocks.iter().find(|block| rest.starts_with(block.0));
        let block = open.map(|it| (it, 0)).or_else(|| starts().map(|it| (it, it.0.len())));
        if let Some((block @ (_, close, class), from)) = block {
            let end = rest[from..].find(close).map(|at| from + at + close.len());
            *open = end.is_none().then_some(block);
            return (Some(class), end.unwrap_or(rest.len()));
        }
        // In `$#` or in a link, a `#` starts no comment.
        let is_apart = !rest.starts_with('#') || !before.ends_with(|c: char| !c.is_whitespace());
        if is_apart && syntax.line_comment.iter().any(|mark| rest.starts_with(mark)) {
            return (Some(COMMENT), rest.len());
        }
        let first = rest.chars().next().unwrap_or_default();
        if syntax.quotes.contains(first) {
            let mut is_escaped = false;
            let end = rest[1..].find(|c| {
                let closes = c == first && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                closes
            });
            return end.map_or((None, rest.len()), |at| (Some(STRING), at + 2));
        }
        match rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()) {
            0 => (None, first.len_utf8()),
            length if first.is_ascii_digit() => (Some("number"), length),
            length => {
                let is_keyword = !before.ends_with('.') && self.keywords.contains(&&rest[..length]);
                (is_keyword.then_some("keyword"), length)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::*;

    fn coloured(lexer: &mut Lexer, line: &str, side: Side) -> String {
        let pieces = lexer.line(line, side).into_iter();
        pieces.filter_map(|(class, text)| Some(format!("{}:{text}", &class?[..1]))).join(" ")
    }

    #[test]
    fn each_language_has_its_own_words_and_quotes() {
        for (file, line, expected) in [
            (
                "a/b.py",
                r##"def f(x2=10): return "a\"#" # no"##,
                r##"k:def n:10 k:return s:"a\"#" c:# no"##,
            ),
            ("b.rs", "fn f<'a>(c = '\"') /* x */ it.match", "k:fn s:'\"' c:/* x */"),
            ("b.sh", "echo $# 'é' it's", "s:'é'"),
            ("x/Makefile", "# all", "c:# all"),
            ("README.md", "if \"a\" # 1", ""),
        ] {
            assert_eq!(coloured(&mut Lexer::for_file(file), line, Side::Both), expected);
        }
    }

    #[test]
    fn a_comment_goes_on_in_its_own_version_until_the_hunk_ends() {
        let mut lexer = Lexer::for_file("a.c");
        assert_eq!(coloured(&mut lexer, "/* if", Side::New), "c:/* if");
        assert_eq!(coloured(&mut lexer, "if", Side::Old), "k:if");
        assert_eq!(coloured(&mut lexer, "if", Side::Both), "c:if");
        lexer.skip();
        assert_eq!(coloured(&mut lexer, "if", Side::New), "k:if");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_text_is_lost(lines in prop::collection::vec("[a1é名 \"'`#/*<!\\\\-]{0,30}", 0..5)) {
            for syntax in SYNTAXES {
                let mut lexer = Lexer::for_file(syntax.files.split(' ').next().unwrap());
                for line in &lines {
                    prop_assert_eq!(&lexer.line(line, Side::New).iter().map(|it| it.1).join(""), line);
                }
            }
        }
    }
}
