//! Several agents: choosing one, falling back, their variables, and how their runs end.

mod choice;
mod endings;
mod ladder;
mod personas;
mod real_cli;
mod tell;
