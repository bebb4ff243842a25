//! Whether a command's failure reaches the exit status of its script.

use crate::prd::gate::Chain;

/// The options of a shell that make it heed a failure.
#[derive(Clone, Copy, Default)]
pub struct Strictness {
    errexit: bool,
    pipefail: bool,
}

impl Strictness {
    /// Takes in the arguments of `set`, or of the shell itself.
    pub fn set(&mut self, words: &[impl AsRef<str>]) {
        for word in words.iter().map(AsRef::as_ref) {
            let has_e = |sign| word.strip_prefix(sign).is_some_and(|it| it.contains('e'));
            self.errexit = (self.errexit || has_e('-') || word == "errexit") && !has_e('+');
            self.pipefail |= word == "pipefail";
        }
    }

    /// Whether the script may succeed though the command `at` of `chain` fails. `is_last` says that
    /// no other chain follows.
    pub fn may_hide_failure(self, chain: &Chain, at: usize, is_last: bool) -> bool {
        let (next, later) =
            (chain.gaps[at + 1].trim_start_matches([')', ' ']), &chain.commands[at + 1..]);
        let fails_later = later.iter().any(|words| match &words[..] {
            [exit, status @ ..] if exit == "exit" => status != ["0"],
            words => words == ["false"],
        });
        let between = &chain.gaps[at + 1..chain.commands.len()];
        let goes_on =
            !is_last || between.iter().any(|gap| gap.contains(';') || !gap.contains(['&', '|']));
        match () {
            _ if next.starts_with("||") => !fails_later,
            _ if next.starts_with("&&") => goes_on && !fails_later,
            _ if next.starts_with('&') || next.starts_with('|') && !self.pipefail => true,
            _ => goes_on && !self.errexit,
        }
    }
}

/// Whether a chain is one check whose output is also copied to a file.
pub fn is_only_logged(chain: &Chain) -> bool {
    matches!(&chain.commands[..], [_, tee] if tee[0] == "tee") && chain.gaps == ["", "|", ""]
}
