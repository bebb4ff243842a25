//! Why a step may end before it has an outcome.

use std::fmt;

/// Something outside a step that makes the rest of it pointless. None of these is a failure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interrupt {
    /// A person has paused, cancelled or taken the job.
    Stopped,
    /// A person has a message for the agent.
    Message,
    /// What the candidate was built on is not going to be the base.
    BaseMoved,
    /// A command failed after the machine slept under it. The sleep may have broken its connections
    /// or used up its own time limits, so it is run again.
    Slept,
}

#[derive(Debug)]
pub enum Halt {
    Interrupted(Interrupt),
    Failed(anyhow::Error),
}

/// The result of work that can be interrupted.
pub type StepResult<T> = Result<T, Halt>;

impl From<Interrupt> for Halt {
    fn from(interrupt: Interrupt) -> Halt {
        Halt::Interrupted(interrupt)
    }
}

impl<E: Into<anyhow::Error>> From<E> for Halt {
    fn from(error: E) -> Halt {
        Halt::Failed(error.into())
    }
}

impl Halt {
    /// For a caller that treats an interruption like any other failure.
    pub fn into_error(self) -> anyhow::Error {
        match self {
            Halt::Interrupted(interrupt) => anyhow::anyhow!("{interrupt}"),
            Halt::Failed(error) => error,
        }
    }
}

impl fmt::Display for Interrupt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Interrupt::Stopped => "a person stopped the run",
            Interrupt::Message => "the person has a message for the agent",
            Interrupt::BaseMoved => "what it was built on is not going to be the base",
            Interrupt::Slept => "the machine slept while it ran",
        })
    }
}
