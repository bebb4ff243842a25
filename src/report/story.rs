//! A job's story in words.

use crate::job::{Chapter, Happening, Reason};

/// Formats each story entry with its time, and any message indented below.
pub fn render(chapters: &[Chapter]) -> String {
    let mut text = String::new();
    for Chapter { at, event } in chapters {
        let Some((sentence, said)) = words(event) else { continue };
        text += &format!("{}  {sentence}\n", at.local().strftime("%a %H:%M"));
        text.extend(
            said.unwrap_or_default()
                .lines()
                .map(|line| format!("    | {line}").trim_end().to_owned() + "\n"),
        );
    }
    text
}

/// Names the agent that was launched for an `SM_PURPOSE`.
pub fn who(purpose: &str) -> &'static str {
    match purpose {
        "review" => "the reviewer",
        "investigate" => "an investigation",
        _ => "the agent",
    }
}

fn words(event: &Happening) -> Option<(String, Option<&str>)> {
    let why = |reason: Option<&Reason>, detail: Option<&str>| {
        let reason = reason.map(|reason| format!(" ({reason})"));
        reason.into_iter().chain(detail.map(|detail| format!(": {detail}"))).collect::<String>()
    };
    Some(match event {
        Happening::Launched { purpose, told, rewritten, .. } => {
            let task = if *rewritten { " with the rewritten task" } else { "" };
            let more = if told.is_some() { ", and told:" } else { "" };
            (format!("{} was started{task}{more}", who(purpose)), told.as_deref())
        }
        Happening::SentBack { reason, detail } => {
            (format!("sent back{}", why(Some(reason), Some(detail))), None)
        }
        Happening::Became { status, reason, detail } => {
            (format!("{status}{}", why(reason.as_ref(), detail.as_deref())), None)
        }
        Happening::Steered { command, message } => {
            let more = if message.is_some() { ", and said:" } else { "" };
            (format!("you ran `{command}`{more}"), message.as_deref())
        }
        Happening::Unknown => return None,
    })
}
