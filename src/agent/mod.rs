//! Launches and watches an agent.
