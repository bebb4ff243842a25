//! A person at a real pseudo-terminal, who reads the screen before each key.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::pty::{Winsize, openpty};
use nix::sys::termios::{Termios, tcgetattr};

use crate::world::{World, wait_until};

pub struct Terminal {
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// How much of the screen has been read.
    seen: usize,
    settings: Termios,
    child: Child,
}

impl Terminal {
    pub fn run(world: &World, command: &str) -> Terminal {
        let size = Winsize { ws_row: 24, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).unwrap();
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
        }
        let settings = tcgetattr(&pty.slave).unwrap();
        let end = || pty.slave.try_clone().unwrap();
        let mut shell =
            world.command(&format!("NO_COLOR=1 TERM=xterm exec setsid --wait --ctty {command}"));
        let child = shell.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let keyboard = File::from(pty.master);
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let mut output = keyboard.try_clone().unwrap();
        let shown = Arc::clone(&screen);
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut chunk) {
                shown.lock().unwrap().extend(&chunk[..length]);
            }
        });
        Terminal { keyboard, screen, seen: 0, settings, child }
    }

    /// Waits until the screen shows each of `texts`, in order, below all that it has shown so far.
    #[track_caller]
    pub fn shows(&mut self, texts: &[&str]) -> &mut Terminal {
        for text in texts {
            wait_until(&format!("the screen shows {text:?}"), || {
                let screen = self.screen.lock().unwrap();
                let found = memchr::memmem::find(&screen[self.seen..], text.as_bytes());
                found.inspect(|at| self.seen += at + text.len()).is_some()
            });
        }
        self
    }

    pub fn types(&mut self, keys: &str) -> &mut Terminal {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for the next prompt, and answers it.
    #[track_caller]
    pub fn presses(&mut self, keys: &str) -> &mut Terminal {
        self.shows(&["[q] quit", "> "]).types(keys)
    }

    /// Asserts that the program succeeds, and leaves the terminal as it found it.
    #[track_caller]
    pub fn ends(&mut self) {
        wait_until("it has ended", || self.child.try_wait().unwrap().is_some());
        assert!(self.child.wait().unwrap().success());
        assert_eq!(tcgetattr(&self.keyboard).unwrap(), self.settings);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The screen:\n{}", String::from_utf8_lossy(&self.screen.lock().unwrap()));
        }
    }
}
