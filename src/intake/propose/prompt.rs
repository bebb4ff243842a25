//! The planner's prompts.

use std::path::Path;

use crate::config::Project;
use crate::util::text::fenced;

const BRIEF: &str = r#"Plan the work for the goal below. Read this repository to see how it is built and tested, and change nothing.

Each of your tasks will be given to a fresh agent that works alone, in its own copy of the repository, and sees nothing but that task and the work of those that it depends on. Its work lands only if its gate passes.

- Make each task 15 to 30 minutes of work, with its own tests, and leave the project working after it.
- Make the plan as wide as the work allows. Tasks run side by side, so give a dependency only where a task needs another's result, or would edit the same lines. Put what several tasks share in one early task.
- Make each goal enough by itself: say what to build and why, and name the functions, formats and decisions that other tasks rely on.
- Make each criterion one that can be checked without a person or a screen.
- A gate is a list of shell commands, run from this directory, that end by themselves and fail if the task isn't done. Use the project's real test commands.

End your answer with the tasks, as one JSON array in a code block:

```json
[{"title": "Add CSV export", "slug": "csv-export", "goal": "...", "files": ["src/export.py", "tests/test_export.py"], "acceptanceCriteria": ["..."], "gate": ["pytest"], "dependsOn": [], "estimateMinutes": 20}]
```

A `slug` is a few words joined by dashes, and starts with neither a number nor `fix-`. `dependsOn` lists the slugs of other tasks. Paths start from this directory. You may add `implementationNotes`, `outOfScope`, and `"changesTests": true` where a task must change what existing tests expect. No other key is allowed."#;

pub fn first(goal: &str, checkout: &Path, project: &Project) -> String {
    let gate = match (project.gate, project.gate_always) {
        ([], _) => "The project has no gate of its own, so every task needs one.".to_owned(),
        (gate, always) => {
            let advice = match always {
                true => "It runs after every task, beside the task's own, so don't repeat it.",
                false => "A task's gate replaces it, so include these commands in each.",
            };
            format!("This is the project's gate. {advice}\n\n{}", fenced(&gate.join("\n")))
        }
    };
    let copy = format!(
        "You are in a copy of what is committed. If the goal names a file that isn't here, read it in {}, and put what is needed of it in the tasks.",
        checkout.display()
    );
    format!("{BRIEF}\n\n{gate}\n\n{copy}\n\n# The goal\n\n{goal}\n")
}

/// The prompt for another attempt. It repeats the first prompt, because not every agent keeps a
/// session.
pub fn again(first: &str, answer: &str, faults: &[String]) -> String {
    let faults: String = faults.iter().map(|fault| format!("- {fault}\n")).collect();
    format!(
        "{first}\n# Your last answer\n\n{}\n\n# Why it was refused\n\n{faults}\nCorrect these, and give the whole plan again.\n",
        fenced(answer)
    )
}
