//! A registry on loopback for every kind of package, which also plays the person's own proxy.

use std::fs::File;
use std::process::Child;

use super::java_options;
use crate::world::{World, source, wait_until};

/// The last three are what the package managers are asked for, to find where downloads come from.
const PACKAGES: &str = "one two pip libc bun";

/// How the person's settings name the registry.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    /// By its port, which the sandbox must forward.
    Loopback,
    /// As `https://registry.test`, which only the person's proxy can reach. Some downloads come from
    /// `files.test`.
    Proxied,
}

pub struct Registry {
    pub port: u16,
    server: Child,
}

impl Registry {
    /// Sets `$MIRROR` to the registry's URL, and `$FIXTURES` to a folder that jobs can read.
    pub fn start(world: &World, route: Route) -> Registry {
        world.set_env("FIXTURES", &world.root.join("share/toolchains").to_string_lossy());
        let fixtures = source("tests/fixtures/toolchains");
        world.sh(&format!("cp -r '{}' $FIXTURES", fixtures.display())).ok();
        world.sh("mkdir ~/certificates; cd ~/certificates; $FIXTURES/certify.sh").ok();
        let log = File::create(world.root.join("registry.log")).unwrap();
        let serve = "exec $FIXTURES/registry.py $T/registry ~/certificates/registry.pem";
        let server = world.command(serve).stdout(log).spawn().unwrap();
        wait_until("the registry listens", || world.read("registry.log").contains('\n'));
        let port = world.read("registry.log").trim().parse().unwrap();

        let address = format!("http://127.0.0.1:{port}");
        world.set_env("HTTP_PROXY", &address);
        world.set_env("HTTPS_PROXY", &address);
        world.set_env("NO_PROXY", "127.0.0.1");
        let (mirror, files) = match route {
            Route::Loopback => (&*address, &*address),
            Route::Proxied => {
                trust_authority(world);
                ("https://registry.test", "https://files.test")
            }
        };
        world.set_env("MIRROR", mirror);
        world.sh(&format!("$FIXTURES/publish.py $T/registry {mirror} {files} {PACKAGES}")).ok();
        Registry { port, server }
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

/// Tells each tool of the registry's authority, as a company that has its own does.
fn trust_authority(world: &World) {
    let authority = world.root.join("home/certificates/authority.pem");
    for name in ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO", "PIP_CERT"] {
        world.set_env(name, &authority.to_string_lossy());
    }
}

/// Tells Java of the registry's authority.
pub fn trust_in_java(world: &World) {
    let store = world.root.join("home/.truststore");
    let import = "keytool -importcert -noprompt -file $SSL_CERT_FILE -storetype JKS";
    world.sh(&format!("{import} -storepass unused -keystore {}", store.display())).ok();
    let trust = format!("-Djavax.net.ssl.trustStore={}", store.display());
    world.set_env("JAVA_TOOL_OPTIONS", &format!("{} {trust}", java_options(world)));
}
