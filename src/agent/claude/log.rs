//! Parses the events of `claude -p --output-format stream-json --verbose`. No other file but
//! `meter.rs` knows their keys.

use std::collections::BTreeMap;

use crate::agent::transcript::LogFormat;
use crate::agent::transcript::event::{
    AnswerState, Block, Call, ErrorReport, Event, LimitRejection, LogLine, Spending, ToolResult,
    TurnResult,
};
use crate::agent::transcript::field::{Field, fields, first};
use crate::config::AgentKind;
use crate::job::{ReportedSettings, Usage, Window};
use crate::util::time::Time;

pub const FORMAT: LogFormat = LogFormat {
    read_event,
    read_logged: |_| None,
    event_sign: r#""session_id":"#,
    missing_session: "no conversation found",
    failures: &[],
    limited_models: &["opus", "sonnet", "haiku", "fable"],
};

fields!("snake_case" Raw {
    r#type, subtype, session_id, written_at, timestamp, parent_tool_use_id, model, message, error,
    is_api_error_message, api_error, api_error_status, api_error_type, api_error_params,
    tool_result_meta, rate_limit_info, tasks, tool_name, tool_use_id, tool_input, is_error, result,
    errors, num_turns, total_cost_usd, structured_output, permission_denials, terminal_reason,
    stop_reason, startup_failure_reason, aborted,
});
fields!("camelCase" Init { api_key_source, permission_mode });
fields!("camelCase" Totals { model_usage });
fields!("camelCase" ModelUsage {
    input_tokens, output_tokens, cache_read_input_tokens, cache_creation_input_tokens, cost_basis,
});
fields!("snake_case" Message { model, content, stop_reason });
fields!("snake_case" RawBlock { r#type, text, id, name, input, tool_use_id, content, is_error });
fields!("snake_case" Input {
    command, file_path, pattern, url, query, skill, description, prompt, new_string, content, todos,
    status,
});
fields!("snake_case" Meta { refused_by, non_execution_kind });
fields!("camelCase" Limit {
    status, resets_at, rate_limit_type, utilization, is_using_overage, unified_windows,
});
fields!("snake_case" Windows { five_hour, seven_day });

/// Returns `None` for JSON that is not an event. An event of an unknown type is [`Event::Other`].
fn read_event(json: &str) -> Option<LogLine> {
    let raw = first::<Raw>(json).filter(|raw| raw.r#type.is_set())?;
    let at = raw.written_at.time().or_else(|| raw.timestamp.time());
    let session_id = raw.session_id.text().filter(|id| !id.is_empty());
    let writer = session_id.is_some().then_some(AgentKind::Claude);
    let nested = raw.parent_tool_use_id.is_set();
    let message: Message = raw.message.or_default();
    let event = event(&raw, &message, json, at);
    let mut line = LogLine { session_id, at, nested, ..LogLine::of(event, writer) };
    match &mut line.event {
        Event::Assistant(_) => line.model = message.model.text(),
        Event::Result(result) => {
            let models: BTreeMap<String, ModelUsage> =
                first::<Totals>(json).unwrap_or_default().model_usage.or_default();
            result.is_cost_guessed = models.values().any(|used| used.cost_basis.is("unknown"));
            let tokens = models.values().flat_map(token_counts).reduce(u64::saturating_add);
            line.spent = tokens.map(Spending::SessionTokens);
        }
        _ => {}
    }
    Some(line)
}

fn token_counts(used: &ModelUsage) -> [u64; 4] {
    let (read, written) = (used.cache_read_input_tokens, used.cache_creation_input_tokens);
    [used.input_tokens, used.output_tokens, read, written].map(Field::or_default)
}

fn event(raw: &Raw, message: &Message, json: &str, at: Option<Time>) -> Event {
    match (raw.r#type.or_default(), raw.subtype.or_default()) {
        ("assistant", _) => assistant(raw, message),
        ("user", _) => Event::User(blocks(message.content, raw)),
        ("result", _) => Event::Result(Box::new(ending(raw))),
        ("rate_limit_event", _) => {
            let limit = raw.rate_limit_info.or_default();
            Event::Usage { usage: usage(&limit, at), rejection: rejection(&limit) }
        }
        ("system", "init") => Event::Init { model: raw.model.text(), opening: opening(json) },
        ("system", "api_retry") => Event::Retry { error: raw.error.text_or_empty() },
        ("system", "background_tasks_changed") => {
            Event::Background(raw.tasks.items().map(|task| subject(&task.or_default())).collect())
        }
        ("system", "permission_denied") => Event::Denied(denial(raw)),
        _ => Event::Other,
    }
}

fn opening(json: &str) -> ReportedSettings {
    let init = first::<Init>(json).unwrap_or_default();
    let is_key = |source: &String| !matches!(source.as_str(), "" | "none" | "oauth");
    ReportedSettings {
        key_source: init.api_key_source.text().filter(is_key),
        permission_mode: init.permission_mode.text(),
    }
}

fn assistant(raw: &Raw, message: &Message) -> Event {
    let is_error = raw.is_api_error_message.is_true() || raw.error.is_set();
    if !is_error && !message.model.is("<synthetic>") {
        return Event::Assistant(blocks(message.content, raw));
    }
    let mut complaint = complaint(raw, text_of(message.content));
    complaint.codes.extend(message.stop_reason.text());
    Event::Synthetic { complaint, is_error }
}

fn complaint(raw: &Raw, text: String) -> ErrorReport {
    let codes = [
        raw.subtype,
        raw.terminal_reason,
        raw.stop_reason,
        raw.error,
        raw.api_error,
        raw.api_error_type,
        raw.startup_failure_reason,
    ];
    let params: Raw = raw.api_error_params.or_default();
    ErrorReport {
        text,
        status: raw.api_error_status.get(),
        codes: codes.into_iter().filter_map(Field::text).collect(),
        rejection: rejection(&params.rate_limit_info.or_default()),
    }
}

fn ending(raw: &Raw) -> TurnResult {
    let errors = || raw.errors.items().filter_map(Field::text).collect::<Vec<_>>().join("\n");
    let said = complaint(raw, raw.result.text().filter(|t| !t.is_empty()).unwrap_or_else(errors));
    TurnResult {
        // The subtype is `success` even on an API failure, and no single field always marks one.
        is_error: raw.is_error.is_true()
            || said.status.is_some_and(|status| status >= 400)
            || raw.terminal_reason.is("api_error")
            || raw.subtype.or_default::<&str>().starts_with("error"),
        said,
        turns: raw.num_turns.get(),
        cost_usd: raw.total_cost_usd.get().filter(|cost| *cost >= 0.0),
        is_cost_guessed: false,
        structured_output: raw.structured_output.get(),
        denied: raw.permission_denials.items().map(|item| denial(&item.or_default())).collect(),
    }
}

fn denial(raw: &Raw) -> Call {
    call(raw.tool_use_id, raw.tool_name, raw.tool_input)
}

fn call(id: Field, tool: Field, input: Field) -> Call {
    let input: Input = input.or_default();
    let is_done = |item: Field| item.or_default::<Input>().status.is("completed");
    Call {
        id: id.text_or_empty(),
        tool: tool.text_or_empty(),
        subject: subject(&input),
        written: input.new_string.text().or_else(|| input.content.text()),
        all_done: input.todos.items().map(is_done).reduce(|a, b| a && b),
    }
}

fn subject(input: &Input) -> String {
    let Input { command, file_path, pattern, url, query, skill, description, prompt, .. } = *input;
    let keys = [command, file_path, pattern, url, query, skill, description, prompt];
    keys.into_iter().find_map(Field::text).unwrap_or_default()
}

fn blocks(content: Field, raw: &Raw) -> Vec<Block> {
    let block = |item: Field| {
        let block: RawBlock = item.get()?;
        match block.r#type.get()? {
            "text" if raw.aborted.is_true() => block.text.text().map(Block::Fragment),
            "text" => block.text.text().map(Block::Text),
            "tool_use" => Some(Block::Call(call(block.id, block.name, block.input))),
            "tool_result" => Some(Block::Answer(answer(&block, raw))),
            _ => None,
        }
    };
    content.items().filter_map(block).collect()
}

fn answer(block: &RawBlock, raw: &Raw) -> ToolResult {
    let text = text_of(block.content);
    let meta: Meta = raw.tool_result_meta.items().next().unwrap_or_default().or_default();
    let state = if !block.is_error.is_true() {
        AnswerState::Ok
    } else if meta.refused_by.is_set()
        || meta.non_execution_kind.is("permission-rule")
        || ["PreToolUse:", "Permission to use"].iter().any(|start| text.starts_with(start))
    {
        AnswerState::Denied
    } else if meta.non_execution_kind.is_set() || text.starts_with("<tool_use_error>") {
        AnswerState::NotRun
    } else {
        AnswerState::Failed
    };
    ToolResult { id: block.tool_use_id.text_or_empty(), text, state }
}

/// Content is a string or a list of blocks.
fn text_of(content: Field) -> String {
    content.text().unwrap_or_else(|| {
        let texts = content.items().filter_map(|item| item.or_default::<RawBlock>().text.text());
        texts.collect::<Vec<_>>().join("\n")
    })
}

/// On overage the plan's window is `rejected` and requests still succeed.
fn rejection(limit: &Limit) -> Option<LimitRejection> {
    (limit.status.is("rejected") && !limit.is_using_overage.is_true()).then(|| LimitRejection {
        resets_at: limit.resets_at.time(),
        limit_type: limit.rate_limit_type.text(),
    })
}

fn usage(limit: &Limit, at: Option<Time>) -> Usage {
    let read = |limit: &Limit| {
        Some(Window { utilization: limit.utilization.get()?, resets_at: limit.resets_at.time() })
    };
    // Older versions report only the window that the event is about.
    let window = |listed: Field, name| {
        read(&listed.or_default())
            .or_else(|| read(limit).filter(|_| limit.rate_limit_type.is(name)))
    };
    let windows: Windows = limit.unified_windows.or_default();
    Usage {
        five_hour: window(windows.five_hour, "five_hour"),
        seven_day: window(windows.seven_day, "seven_day"),
        is_using_overage: limit.is_using_overage.is_true(),
        resets_at: limit.resets_at.time(),
        at,
    }
}
