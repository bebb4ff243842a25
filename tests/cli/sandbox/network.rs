//! The network fence, on loopback listeners that each test makes. A name is served by a stand-in for
//! the person's own proxy, so nothing is looked up and nothing leaves the machine.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, UdpSocket};
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::jobs::{WORK, assert_landed};
use super::world::guarded;
use crate::real_claude::has_namespaces;
use crate::world::{World, wait_until};

/// Answers every HTTP request with `ok`, tunnelled or not, and keeps each with its body.
struct Server {
    port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn start() -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Server { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let mut input = BufReader::new(client.try_clone().unwrap());
                loop {
                    let mut request = String::new();
                    while input.read_line(&mut request).is_ok_and(|length| length > 2) {}
                    if request.contains("chunked") {
                        while input.read_line(&mut request).is_ok()
                            && !request.ends_with("\n0\r\n\r\n")
                        {}
                    }
                    let length = request.lines().find_map(|it| it.strip_prefix("Content-Length: "));
                    let length = length.map_or(0, |length| length.parse().unwrap());
                    input.by_ref().take(length).read_to_string(&mut request).unwrap();
                    let is_tunnel = request.starts_with("CONNECT");
                    requests.lock().unwrap().push(request);
                    let rest = if is_tunnel {
                        "\r\n"
                    } else {
                        "Content-Length: 2\r\nConnection: close\r\n\r\nok"
                    };
                    if write!(client, "HTTP/1.1 200 OK\r\n{rest}").is_err() || !is_tunnel {
                        break;
                    }
                }
            }
        });
        server
    }

    /// A server that plays the person's own proxy.
    fn as_proxy_of(world: &World) -> Server {
        let server = Server::start();
        world.set_env("ALL_PROXY", &format!("http://me:p%40ss@127.0.0.1:{}", server.port));
        server
    }

    fn seen(&self) -> String {
        self.requests.lock().unwrap().concat()
    }
}

#[test]
fn a_local_service_is_closed_by_every_protocol_until_its_port_is_listed() {
    let Some(world) = guarded() else { return };
    let (service, other) = (Server::start(), Server::start());
    let get = |flags: &str, curl: &str, port| {
        world.sh(&format!("sm-sandbox {flags} curl -sf {curl} http://127.0.0.1:{port}/"))
    };
    let listed = format!("--network localhost:{}", service.port);
    assert_eq!(get("", "", service.port).code, 7);
    get("", "--noproxy ''", service.port).fails(22, &[&format!("localhost:{}", service.port)]);
    assert_eq!(get(&listed, "", other.port).code, 7);
    assert_eq!(service.seen() + &other.seen(), "");
    for (flags, curl) in
        [(&*listed, ""), (&listed, "--noproxy '' -p"), ("--network open", "--noproxy '*'")]
    {
        assert_eq!(get(flags, curl, service.port).ok().stdout, "ok");
    }

    let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = datagrams.local_addr().unwrap().port();
    for (flags, word) in [("", "fenced"), ("--network open", "open")] {
        world
            .sh(&format!("sm-sandbox {flags} bash -c 'printf {word} >/dev/udp/127.0.0.1/{port}'"))
            .ok();
    }
    let mut first = [0; 4];
    datagrams.recv(&mut first).unwrap();
    assert_eq!(&first, b"open");
}

#[test]
fn a_job_has_its_own_servers_on_ports_of_its_own() {
    let Some(world) = guarded() else { return };
    let Server { port, .. } = Server::start();
    let script = format!(
        "python3 -m http.server {port} >/dev/null 2>&1 &
        curl -s --retry 100 --retry-connrefused --retry-delay 1 http://localhost:{port}/README; kill $!"
    );
    assert_eq!(world.pipe(script, "sm-sandbox bash -e").ok().stdout, "hello\n");
}

#[test]
fn only_listed_hosts_are_reached_and_through_the_persons_own_proxy() {
    let Some(world) = guarded() else { return };
    let proxy = Server::as_proxy_of(&world);
    world.config("project.network = ['docs.test', '*.example.test']");
    let script = "curl -sf http://docs.test/a?b; curl -sfp http://a.example.test:81/
        curl -sf -d sized http://docs.test/; echo streamed | curl -sf -H Expect: -T - http://docs.test/
        for host in example.test evil.test docs.test.evil.test; do
            curl -s -o /dev/null -w ' %{http_code}' http://$host/
            curl -sp -w ' %{http_connect}' https://$host/ || :
        done; env | grep -c p%40ss || :";
    let ran = world.pipe(script, "sm-sandbox bash -e").ok();
    assert_eq!(ran.stdout, format!("okokokok{}0\n", " 403".repeat(6)));
    assert!(ran.stderr.contains(r#"network = ["example.test", "evil.test", "docs."#), "{ran:?}");
    let seen = proxy.seen();
    let expected =
        ["GET http://docs.test:80/a?b", "CONNECT a.example.test:81", "sized", "streamed"];
    assert!(expected.iter().all(|it| seen.contains(it)) && !seen.contains("evil"), "{seen}");
    assert_eq!(seen.matches("Proxy-Authorization: Basic bWU6cEBzcw==").count(), 4);

    // A connection carries several requests, and each is checked.
    let two = r"exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}
        printf 'GET http://docs.test/ HTTP/1.1\r\n\r\nGET http://evil.test/ HTTP/1.1\r\n\r\n' >&3; cat <&3";
    assert!(world.pipe(two, "sm-sandbox bash").stdout.contains("okHTTP/1.1 403"));
    assert!(!proxy.seen().contains("evil"));
}

#[test]
fn a_listed_name_that_leads_to_this_machine_is_refused_unless_that_is_listed_too() {
    let Some(world) = guarded().filter(has_namespaces) else { return };
    let service = Server::start();
    let port = service.port;
    world.write("hosts", "127.0.0.1 a.example.test\n");
    let status = |entries: &str| {
        world.config(&format!("project.network = [{entries}]"));
        world.out(&format!(
            "unset ALL_PROXY; unshare --mount sh -c 'mount --bind $T/hosts /etc/hosts &&
            sm-sandbox curl -s -o /dev/null -w %{{http_code}} http://a.example.test:{port}/'"
        ))
    };
    assert_eq!(
        status("'*.example.test'") + &status("'a.example.test'") + &service.seen(),
        "403403"
    );
    assert_eq!(status(&format!("'a.example.test:{port}'")), "200");
    assert_eq!(status(&format!("'*.example.test', 'localhost:{port}'")), "200");
}

#[test]
fn sockets_are_closed_wherever_they_lie_until_one_is_listed() {
    let Some(world) = guarded() else { return };
    world.sh("mkdir -p ~/.local/share/app").ok();
    let paths =
        ["tmux", "home/.agent.sock", "home/.local/share/app/s"].map(|it| world.root.join(it));
    let _listeners =
        paths.clone().map(|path| std::os::unix::net::UnixListener::bind(path).unwrap());
    let connect =
        "python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])'";
    for path in paths.iter().map(|path| path.display()) {
        world.sh(&format!("sm-sandbox {connect} {path}")).fails(1, &["FileNotFoundError"]);
        world.sh(&format!("sm-sandbox --write {path} {connect} {path}")).ok();
    }

    let by_name = format!(
        "import socket, subprocess, sys
name = '\\0{}'
if sys.argv[1:] == ['connect']: sys.exit(socket.socket(socket.AF_UNIX).connect_ex(name))
server = socket.socket(socket.AF_UNIX); server.bind(name); server.listen()
print([subprocess.call([*start, 'python3', 'by_name.py', 'connect']) for start in [[], ['sm-sandbox']]])",
        world.root.display()
    );
    world.write("repo/by_name.py", by_name);
    assert_eq!(world.out("python3 by_name.py"), "[0, 111]");
}

#[test]
fn sources_are_learned_on_the_persons_commit_and_no_job_adds_to_them() {
    let Some(world) = guarded() else { return };
    let proxy = Server::as_proxy_of(&world);
    world.config("project = { setup = 'curl -sf http://packages.test/', gate = 'sh check' }");
    world.sh("echo 'curl -sf http://files.test:81/' >check; git add .; git commit -qm check").ok();
    let reach = "curl -sf http://packages.test/; curl -sf http://evil.test/ || :";
    let plant = "echo 'curl -s http://planted.test/' >>check; git add check";
    world.task("a", &format!("{reach}; {plant}; {WORK}"), "--gate 'curl -s http://task.test/'");
    world.drain();
    assert_landed(&world, "a", true);
    assert_eq!(world.job("a")["blockedHosts"], json!(["evil.test", "planted.test", "task.test"]));
    let summary = world.out("sm-status | tr -s ' \\n' ' '");
    let line = r#"network = ["evil.test", "planted.test", "task.test"]"#;
    assert!(
        summary.contains(line) && summary.contains("files.test:81, packages.test"),
        "{summary}"
    );

    // A new gate is learned too, but on the same commit, even if the list itself was lost.
    let hosts = || world.sh("sm-setup hosts").ok().rows()[0]["hosts"].clone();
    world.sh("git commit -q --allow-empty -m mine").ok();
    world.config("project.gate = ['sh check', 'curl -sf http://more.test/']");
    for (name, before) in [("b", ""), ("c", "rm $SM_HOME/projects/*/hosts.json")] {
        world.sh(before).ok();
        world.task(name, WORK, "");
        world.drain();
        assert_landed(&world, name, true);
        assert_eq!(hosts(), json!(["files.test:81", "more.test", "packages.test"]));
    }
    assert!(!["evil", "planted", "task"].iter().any(|it| proxy.seen().contains(it)));
    assert!(world.out("sm-setup doctor || :").contains("more.test"));

    // Only the person can say that a later commit is theirs.
    world.sh("sm-setup hosts --relearn; sm-queue show c | sm-gate").ok();
    assert_eq!(hosts(), json!(["files.test:81", "more.test", "packages.test", "planted.test"]));
}

#[test]
fn each_directory_is_learned_and_so_are_a_line_after_a_red_one_and_a_missing_submodule() {
    let Some(world) = guarded() else { return };
    let _proxy = Server::as_proxy_of(&world);
    world.config("project.gate = ['test -e fixed', 'sh check']");
    let make = "for part in web api; do mkdir $part; echo \"curl -sf http://$part.test/\" >$part/check; done
        git config -f .gitmodules submodule.lib.url https://forge.test/lib.git; git add .; git commit -qm parts";
    world.sh(make).ok();
    for name in ["web", "api"] {
        world.task(name, "touch fixed", &format!("--cwd {name}"));
        world.drain();
        assert_landed(&world, name, true);
    }
    let hosts = &world.sh("sm-setup hosts").ok().rows()[0]["hosts"];
    assert_eq!(*hosts, json!(["api.test", "forge.test", "web.test"]));
}

#[test]
fn learning_that_an_outage_cuts_short_is_tried_again() {
    let Some(world) = guarded() else { return };
    world.config("project.setup = 'curl -sf http://index.test/ && curl -sf http://files.test/'");
    world.task("a", WORK, "--gate true");
    for _ in 0..4 {
        world.sh("sm-queue resume; sm-tick --drain").ok();
        assert_eq!(world.job("a")["hold"]["reason"], "setup_failed");
    }
    let _proxy = Server::as_proxy_of(&world);
    world.sh("sm-queue resume; sm-tick --drain").ok();
    assert_landed(&world, "a", true);
}

#[test]
fn in_place_the_directory_is_the_persons_own_only_before_its_first_job() {
    let Some(world) = guarded() else { return };
    let _proxy = Server::as_proxy_of(&world);
    world.sh("rm -rf .git; echo 'curl -sf http://files.test/' >check").ok();
    for (name, gate) in [("a", "sh check"), ("b", "sh ./check")] {
        world.config(&format!("project.gate = '{gate}'"));
        world.task(name, "echo 'curl -s http://planted.test/' >>check", "");
        world.drain();
        assert_eq!(world.job(name)["status"], "completed");
        assert_eq!(world.sh("sm-setup hosts").ok().rows()[0]["hosts"], json!(["files.test"]));
    }
}

#[test]
fn a_gate_that_is_denied_spends_no_attempt_and_one_that_is_broken_does() {
    let Some(world) = guarded() else { return };
    let (_proxy, service) = (Server::as_proxy_of(&world), Server::start());
    world.config("limits.attempts = 1");
    let local = format!("localhost:{}", service.port);
    for (name, host) in [("a", "docs.test"), ("b", &local)] {
        world.task(name, WORK, &format!("--gate 'curl -sSf http://{host}/'"));
        world.drain();
        let job = world.job(name);
        assert_eq!(
            json!([job["reason"], job["attempts"]]),
            json!(["sandbox_denied", 0]),
            "{job:#}"
        );
        let line = job["error"].as_str().unwrap().rsplit('`').nth(1).unwrap();
        assert_eq!(line, format!("network = [\"{host}\"]"));
        world.config(&format!("project.{line}"));
        world.sh(&format!("sm-queue accept {name}; sm-tick --drain")).ok();
        assert_landed(&world, name, true);
    }
    let gate = "--gate 'curl -s -o /dev/null http://telemetry.test/; echo 1 is not 2; false'";
    world.task("c", "echo $RANDOM >>README", gate);
    world.drain();
    let job = world.job("c");
    let found = json!([job["reason"], job["attempts"], job["blockedHosts"]]);
    assert_eq!(found, json!(["gate_red", 1, ["telemetry.test"]]));
}

#[test]
fn an_agent_reaches_the_gateway_in_its_env_with_no_supervisor_or_keeper_and_its_gate_does_not() {
    let Some(world) = guarded() else { return };
    let gateway = Server::start();
    let url = format!("http://127.0.0.1:{}/", gateway.port);
    world.config(&format!("agent.env.MODEL_URL = '{url}'\nproject.sandbox_write = ['../pipes']"));
    world.sh("mkdir $T/pipes; mkfifo $T/pipes/go").ok();
    let script = "exec >/dev/null 2>&1; [ -e $T/pipes/up ] || { echo $PPID >$T/pipes/up; read -r <$T/pipes/go; }
        curl -sf $MODEL_URL; echo $RANDOM >>README";
    world.task("a", script, &format!("--gate '! curl -sf {url}gate'"));
    world.sh("sm-tick").ok();
    wait_until("the agent is up", || world.read("pipes/up").ends_with('\n'));
    let supervisor = &world.job("a")["runtime"]["supervisorPid"];
    world.sh(&format!("kill -9 {supervisor} $(cat $T/pipes/up); echo >$T/pipes/go")).ok();
    wait_until("the agent has reached its gateway", || gateway.seen().contains("GET / "));
    wait_until("the proxy has ended with it", || world.processes().is_empty());
    world.sh("sm-tick --drain; sm-queue start a || :; sm-tick --drain").ok();
    assert_landed(&world, "a", true);
    assert!(!gateway.seen().contains("/gate"));
}

#[test]
fn gates_run_side_by_side_unless_they_share_a_local_port() {
    let Some(world) = guarded() else { return };
    if std::thread::available_parallelism().unwrap().get() < 2 {
        return crate::world::skip("it needs two cores");
    }
    world.config("project.sandbox_write = ['../met']");
    world.write(
        "share/meet.py",
        "import os, socket, time
socket.create_server(('127.0.0.1', 8000)).detach()
met = os.environ['T'] + '/met/'
open(met + os.environ['SM_JOB'], 'w')
while len(os.listdir(met)) < 2: time.sleep(0.02)",
    );
    for name in ["a", "b"] {
        world.task(name, WORK, "--gate 'timeout 60 python3 $T/share/meet.py'");
    }
    world.drain();
    assert_landed(&world, "a", true);
    assert_landed(&world, "b", true);

    let hint = || world.out("sm-setup init --dry-run | grep -c 'one gate at a time' || :");
    assert_eq!(hint(), "0");
    world.config("project.network = ['localhost:5432']");
    assert_eq!(hint(), "1");
}
