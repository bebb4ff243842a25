//! A real ntfy server, and what a person's phone does with it.

use std::net::{TcpListener, TcpStream};
use std::process::Child;

use serde_json::Value;

use crate::real_claude::cache;
use crate::world::{World, skip, wait_until};

/// The settings of a server that lets nobody in without a login.
pub const PRIVATE: &str = "auth-file: users.db\nauth-default-access: deny-all";

/// Its address is `$SERVER` in scripts. It ends with its world.
pub struct Ntfy {
    address: String,
    process: Child,
}

fn serve(world: &World, address: &str) -> Child {
    let script = "cd $T/ntfy; exec $NTFY serve --config server.yml >>log 2>&1";
    let process = world.command(script).spawn().unwrap();
    wait_until("ntfy listens", || TcpStream::connect(address).is_ok());
    process
}

impl Ntfy {
    /// `None` if the test is skipped.
    pub fn start(world: &World, settings: &str) -> Option<Ntfy> {
        let program = cache().join("ntfy/bin/ntfy");
        if !program.exists() {
            skip("ntfy is not installed; run .ci/install");
            return None;
        }
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        world.set_env("NTFY", program.to_str().unwrap());
        world.set_env("SERVER", &format!("http://{address}"));
        let usual = format!("listen-http: {address}\nvisitor-request-limit-burst: 100000");
        world.write("ntfy/server.yml", format!("{usual}\n{settings}\n"));
        Some(Ntfy { process: serve(world, &address), address })
    }

    pub fn stop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    pub fn restart(&mut self, world: &World) {
        self.process = serve(world, &self.address);
    }

    pub fn admin(&self, world: &World, command: &str) -> String {
        world.out(&format!(
            "cd $T/ntfy; NTFY_CONFIG_FILE=server.yml NTFY_PASSWORD=pw $NTFY {command} 2>&1"
        ))
    }

    /// Adds a user who may use our topics, logs the phone in, and returns the token.
    pub fn add_user(&self, world: &World) -> String {
        self.admin(world, "user add me");
        self.admin(world, "access me 'sm-*' read-write");
        let said = self.admin(world, "token add me");
        let token = said.split_whitespace().find(|word| word.starts_with("tk_")).unwrap();
        world.write("ntfy/login", format!("Authorization: Bearer {token}"));
        token.to_owned()
    }

    pub fn topic(&self, world: &World) -> String {
        let config: toml::Table = world.read("store/config.toml").parse().unwrap();
        config["phone"]["url"].as_str().unwrap().rsplit('/').next().unwrap().to_owned()
    }

    /// A command line that is logged in, and ends with the topic's URL.
    fn app(&self, world: &World) -> String {
        format!(
            "/usr/bin/curl -sSf -H '{}' $SERVER/{}",
            world.read("ntfy/login"),
            self.topic(world)
        )
    }

    /// What `sm-phone` and `sm-setup` have sent.
    pub fn messages(&self, world: &World) -> Vec<Value> {
        let all = world.sh(&format!("{}/json?poll=1", self.app(world))).ok().rows();
        all.into_iter().filter(|message| message["title"].is_string()).collect()
    }

    pub fn titles(&self, world: &World) -> Vec<String> {
        self.messages(world).iter().map(|it| it["title"].as_str().unwrap().to_owned()).collect()
    }

    /// The latest message whose title ends with these words.
    #[track_caller]
    pub fn about(&self, world: &World, ending: &str) -> Value {
        let all = self.messages(world);
        let found = all.iter().rfind(|it| it["title"].as_str().unwrap().ends_with(ending));
        found.unwrap_or_else(|| panic!("nothing about {ending} in {all:#?}")).clone()
    }

    pub fn say(&self, world: &World, text: &str) {
        world.pipe(text, &format!("{} --data-binary @-", self.app(world))).ok();
    }

    /// Makes the request that a button describes, with no login, as the apps do.
    #[track_caller]
    pub fn press(&self, world: &World, message: &Value, label: &str) {
        let button = message["actions"].as_array().unwrap().iter().find(|it| it["label"] == label);
        let button = button.unwrap();
        assert!(
            button["action"] == "http" && button["headers"].is_null() && button["method"].is_null()
        );
        let [url, body] = ["url", "body"].map(|key| button[key].as_str().unwrap());
        world.pipe(body, &format!("/usr/bin/curl -sSf --data-binary @- {url}")).ok();
    }
}

pub fn text_of(message: &Value) -> &str {
    message["message"].as_str().unwrap()
}

pub fn code_of(message: &Value) -> String {
    text_of(message).rsplit_once("\nReply: ").unwrap().1.to_owned()
}
