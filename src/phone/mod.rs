//! Sends what needs the person to their phone, and carries out their replies.
