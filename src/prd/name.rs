//! Makes a job's bare name, which never looks numbered and starts with `fix-` only for a fix plan.

use anyhow::Result;
use itertools::Itertools;
use unicode_width::UnicodeWidthChar;

use super::spec::Spec;
use crate::util::error::refusal;
use crate::util::text::clip;

const MAX_CHARS: usize = 60;
/// Leaves room in a file name for the number, and in a branch's for git's `.lock`.
const MAX_BYTES: usize = 200;

/// The spec's `slug`, else a name made from its title.
pub fn of(spec: &Spec) -> Result<String> {
    let Some(given) = spec.slug.as_deref() else {
        return Ok(from_words(&spec.title, spec.is_fix_plan));
    };
    let is_allowed = |c: char| c.is_alphanumeric() || is_mark(c) || "-_.".contains(c);
    let fault = if looks_numbered(given) {
        "starts with a number, and the queue gives each job its own"
    } else if given.to_lowercase().starts_with("fix-") && !spec.is_fix_plan {
        "starts with `fix-`, which is kept for fix plans"
    } else if !given.starts_with(char::is_alphanumeric) || !given.chars().all(is_allowed) {
        "is not letters and digits joined by dashes"
    } else if cut(given) != given {
        "is longer than 60 characters"
    } else {
        return Ok(given.to_owned());
    };
    let better = from_words(crate::job::Slug::split(given).1, spec.is_fix_plan);
    Err(refusal(format!("the slug `{}` {fault}", clip(given, 70)), format!("use `{better}`")))
}

/// Kebab-case, in any script.
pub fn from_words(text: &str, is_fix_plan: bool) -> String {
    let lower = text.to_lowercase();
    let words = lower.split(|c: char| !c.is_alphanumeric() && !is_mark(c));
    let words = words.map(|word| word.trim_start_matches(|c: char| !c.is_alphanumeric()));
    let name = words.filter(|word| !word.is_empty()).join("-");
    let prefix = match cut(&name) {
        name if looks_numbered(name) || name.is_empty() => "task-",
        name if name.starts_with("fix-") && !is_fix_plan => "bug",
        _ => "",
    };
    cut(&format!("{prefix}{name}")).trim_end_matches('-').to_owned()
}

fn looks_numbered(name: &str) -> bool {
    let first = name.split('-').next().unwrap_or_default();
    !first.is_empty() && first.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `c` is a combining mark, such as an accent, and not some other zero-width character.
fn is_mark(c: char) -> bool {
    let is_invisible = matches!(c, '\u{61c}' | '\u{180e}' | '\u{2000}'..='\u{20ff}');
    c.width() == Some(0) && ('\u{300}'..'\u{fe00}').contains(&c) && !is_invisible
}

fn cut(name: &str) -> &str {
    let ends = name.char_indices().map(|(at, c)| at + c.len_utf8());
    &name[..ends.take(MAX_CHARS).take_while(|end| *end <= MAX_BYTES).last().unwrap_or(0)]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::job::Slug;
    use crate::util::error::hint_of;

    #[test]
    fn a_title_gives_a_kebab_case_name_in_its_own_script() {
        for (title, name) in [
            ("Export: add CSV!", "export-add-csv"),
            ("Добавить экспорт", "добавить-экспорт"),
            ("名前を直す、すぐ", "名前を直す-すぐ"),
            ("हिन्दी जोड़ें", "हिन्दी-जोड़ें"),
            ("Cafe\u{301} \u{202e}menu ❤\u{fe0f}", "cafe\u{301}-menu"),
            ("../../etc/passwd", "etc-passwd"),
            ("🎉", "task"),
            ("2FA login", "2fa-login"),
            ("254 name", "task-254-name"),
            ("404", "task-404"),
            ("Fix the login", "bugfix-the-login"),
            ("Fixtures", "fixtures"),
        ] {
            assert_eq!(from_words(title, false), name);
        }
    }

    #[test]
    fn a_refused_slug_comes_with_one_that_would_do() {
        let given = |slug: &str, is_fix_plan| {
            of(&Spec { slug: Some(slug.into()), is_fix_plan, ..Spec::default() })
        };
        let cases = [("254-name", "name"), ("fix-login", "bugfix-login"), ("a/b c", "a-b-c")];
        for (slug, better) in cases {
            let error = given(slug, false).unwrap_err();
            assert_eq!(hint_of(&error).unwrap(), format!("use `{better}`"));
        }
        assert_eq!(given("fix-login", true).unwrap(), "fix-login");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_title_gives_a_name_that_could_have_been_given(title in ".{0,90}|[0-9]{0,70}[a -]{0,3}|𐐀{55,65}") {
            let name = from_words(&title, false);
            prop_assert!(name.chars().count() <= 60);
            let slug = format!("999999999-{name}");
            prop_assert!(slug.parse::<Slug>().is_ok());
            prop_assert_eq!(of(&Spec { slug: Some(name.clone()), ..Spec::default() }).unwrap(), name);
        }
    }
}
