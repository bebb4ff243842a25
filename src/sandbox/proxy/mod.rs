//! The proxy: a fenced sandbox's only way out.
//!
//! It is a process of its own that stays on the machine's network, and is handed listeners that were
//! made inside the sandbox. It lives as long as the sandbox's command, whatever else is killed.

mod connect;
mod http;
mod message;

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;
use std::{env, mem::MaybeUninit, process, thread};

use anyhow::{Context, Result};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, dup2_stderr, dup2_stdin, dup2_stdout, fork, setsid};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use super::backend;
use super::fence::Fence;
use crate::config::Destination;
use crate::util::process::{close_inherited, take_name};
use connect::Connector;

const NAME: &str = "sm-proxy";

/// In a message that hands over a listener, this port means the proxy's own.
const FOR_REQUESTS: u16 = 0;

/// A proxy that has started, and waits for its listeners.
pub struct Proxy(UnixStream);

impl Proxy {
    /// Forks the proxy. This process must have one thread, and still be on the machine's network.
    #[allow(unsafe_code)]
    pub fn start(fence: &Fence) -> Result<Proxy> {
        let (ours, theirs) = UnixStream::pair()?;
        let command = Pid::this();
        // SAFETY: there is no other thread, whose locks the child could inherit.
        match unsafe { fork() }.context("cannot start the sandbox's proxy")? {
            ForkResult::Parent { child } => waitpid(child, None).map(drop)?,
            // A second fork, since a command that waits for all its children would wait for ever.
            ForkResult::Child => {
                // SAFETY: as above.
                if let Ok(ForkResult::Child) = unsafe { fork() } {
                    let _ = run(theirs, fence, command);
                }
                process::exit(0)
            }
        }
        Ok(Proxy(ours))
    }

    /// Listens on this process's network, and returns the port that takes requests.
    pub fn listen(&self, port: u16) -> Result<u16> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        self.hand_over(&listener, FOR_REQUESTS)?;
        Ok(listener.local_addr()?.port())
    }

    /// Makes `port` on this process's network lead to the same port of the machine.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub fn forward(&self, port: u16) -> Result<()> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        self.hand_over(&listener.with_context(|| format!("cannot share localhost:{port}"))?, port)?;
        // The machine may have no IPv6.
        TcpListener::bind((Ipv6Addr::LOCALHOST, port))
            .map_or(Ok(()), |it| self.hand_over(&it, port))
    }

    fn hand_over(&self, listener: &TcpListener, port: u16) -> Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut extra = SendAncillaryBuffer::new(&mut space);
        let descriptors = [listener.as_fd()];
        extra.push(SendAncillaryMessage::ScmRights(&descriptors));
        let sent =
            sendmsg(&self.0, &[IoSlice::new(&port.to_ne_bytes())], &mut extra, SendFlags::empty());
        sent.map(drop).context("the sandbox's proxy did not start")
    }
}

/// The proxy's own process.
fn run(channel: UnixStream, fence: &Fence, command: Pid) -> io::Result<()> {
    let null = File::options().write(true).open("/dev/null")?;
    dup2_stdin(channel)?;
    dup2_stdout(&null)?;
    dup2_stderr(null)?;
    close_inherited();
    setsid()?;
    env::set_current_dir("/")?;
    take_name(NAME);

    let connector = Arc::new(Connector::new(fence.clone()));
    while let Some((listener, port)) = take_listener()? {
        let connector = connector.clone();
        thread::spawn(move || serve(&listener, port, &connector));
    }
    backend::wait_for_exit(command);
    Ok(())
}

/// Returns `None` once the sandbox has handed over its last listener.
fn take_listener() -> io::Result<Option<(TcpListener, u16)>> {
    let mut port = [0; 2];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut extra = RecvAncillaryBuffer::new(&mut space);
    recvmsg(io::stdin(), &mut [IoSliceMut::new(&mut port)], &mut extra, RecvFlags::empty())?;
    let descriptor = |message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    };
    let listener: Option<OwnedFd> = extra.drain().find_map(descriptor);
    Ok(listener.map(|listener| (listener.into(), u16::from_ne_bytes(port))))
}

fn serve(listener: &TcpListener, port: u16, connector: &Arc<Connector>) {
    for client in listener.incoming() {
        // With no descriptor or thread to spare, wait for other connections to end.
        let connector = connector.clone();
        let spawn = |client| thread::Builder::new().spawn(move || answer(client, port, &connector));
        if client.and_then(spawn).is_err() {
            thread::sleep(Duration::from_millis(20));
        }
    }
}

fn answer(client: TcpStream, port: u16, connector: &Connector) -> io::Result<()> {
    client.set_nodelay(true)?;
    if port == FOR_REQUESTS {
        return http::answer(&client, connector);
    }
    let service = connector.connect(&Destination { host: "localhost".into(), port: Some(port) })?;
    connect::relay(&client, &client, &service.stream)
}
