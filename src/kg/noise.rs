//! Recognises prompts that a program sent, which are not ingested.

/// The tag that starts each of our own messages to the model.
pub const OWN_MARK: &str = "<sm-kg-data>";

const LONG: usize = 2000;

pub fn is_noise(prompt: &str) -> bool {
    let prompt = prompt.trim();
    prompt.is_empty()
        || prompt.starts_with(OWN_MARK)
        || prompt.starts_with("<task-notification>")
        || is_bare_command(prompt)
        || assigns_a_role(prompt)
        || (prompt.chars().nth(LONG).is_some() && demands_a_format(prompt))
}

/// `/clear` or `/plugin:review`, but not a path such as `/etc/hosts`.
fn is_bare_command(prompt: &str) -> bool {
    let in_name = |c: char| c.is_alphanumeric() || "-_:".contains(c);
    prompt.strip_prefix('/').is_some_and(|name| name.chars().all(in_name))
}

fn assigns_a_role(prompt: &str) -> bool {
    let mut words = prompt.split_whitespace();
    [&["you"][..], &["are"], &["a", "an", "the"]].iter().all(|wanted| {
        words.next().is_some_and(|word| wanted.iter().any(|one| one.eq_ignore_ascii_case(word)))
    })
}

fn demands_a_format(prompt: &str) -> bool {
    let prompt = prompt.to_ascii_lowercase();
    let names_json_soon = |rest: &str| {
        let near: String = rest.chars().take(80).collect();
        near.split(". ").next().is_some_and(|sentence| sentence.contains("json"))
    };
    ["respond with only", "do not include any other text", "<output_format>"]
        .iter()
        .any(|demand| prompt.contains(demand))
        || prompt.split("return only").skip(1).any(names_json_soon)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn long(end: &str) -> String {
        format!("{} {end}", "the export is slow. ".repeat(110))
    }

    #[test]
    fn what_programs_send_is_noise() {
        for prompt in [
            "<sm-kg-data>\n{}",
            " /clear ",
            "/plugin:code-review",
            "<task-notification>done</task-notification>",
            "You are a helpful reviewer",
            "you are\nan agent",
            "You are the judge",
            &long("Return ONLY a valid JSON object."),
            &long("Respond with only the number."),
            &long("Do not include any other text."),
            &long("<output_format>x</output_format>"),
        ] {
            assert!(is_noise(prompt), "{prompt}");
        }
    }

    #[test]
    fn length_alone_or_a_mention_of_json_is_not_noise() {
        for prompt in [
            "/review the CSV export",
            "/etc/hosts",
            "You are absolutely wrong",
            "you are there?",
            "make the endpoint return only JSON",
            "why does <sm-kg-data> appear in the log?",
            &long("It writes JSON."),
            &long("It should return only open rows. The JSON is fine."),
            &format!("{} respond with only", "é".repeat(1500)),
        ] {
            assert!(!is_noise(prompt), "{prompt}");
        }
    }
}
