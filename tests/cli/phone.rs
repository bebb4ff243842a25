//! `sm-phone` and `sm-setup phone`, against a real ntfy server on the loopback interface.

mod server;

use serde_json::Value;

use crate::setup;
use crate::world::{World, wait_until};
use server::{Ntfy, code_of, text_of};

const WORKS: &str = "echo $SM_JOB >$SM_JOB.txt; git add -A; git commit -qm $SM_JOB";
const ASKS: &str = "grep -q 'whole cents' $T/prompt-$SM_JOB ||
    exec echo 'SCHEDULER_VERDICT: QUESTION Cents or *floats*, \"€\" \\ with DB_PASSWORD=hunter22?'";

/// A world whose ticks leave the phone alone, so that a test decides when it syncs.
fn with_server(settings: &str) -> Option<(World, Ntfy)> {
    let world = setup::world();
    let ntfy = Ntfy::start(&world, settings)?;
    world.config("limits.attempts = 1\nproject.gate_retries = 0\nproject.mutation_time = '0s'");
    world.sh("sm-tick --print | grep -v sm-phone >$T/tick; mv $T/tick $SM_HOME/tick.sh").ok();
    Some((world, ntfy))
}

fn with_phone(settings: &str) -> Option<(World, Ntfy)> {
    let (world, ntfy) = with_server(settings)?;
    world.sh("sm-setup phone --server $SERVER").ok();
    Some((world, ntfy))
}

/// What a sync did, other than send, as `action slug`.
#[track_caller]
fn sync(world: &World) -> Vec<String> {
    let done =
        world.sh("sm-phone sync").ok().rows().into_iter().filter(|it| it["action"] != "sent");
    done.map(|it| format!("{} {}", it["action"].as_str().unwrap(), it["slug"].as_str().unwrap()))
        .collect()
}

fn labels(message: &Value) -> Vec<&str> {
    let buttons = message["actions"].as_array().into_iter().flatten();
    buttons.map(|button| button["label"].as_str().unwrap()).collect()
}

fn resets(world: &World, name: &str) -> usize {
    let story = &world.job(name)["story"];
    story.as_array().unwrap().iter().filter(|entry| entry["command"] == "reset").count()
}

#[test]
fn real_ntfy_carries_a_question_and_its_answer_through_the_ticks_alone() {
    let Some((world, ntfy)) = with_phone("") else { return };
    world.sh("rm $SM_HOME/tick.sh").ok();
    world.program(
        "curl",
        "#!/bin/sh\necho \"$@\" >>$T/seen\nenv >>$T/seen\nexec /usr/bin/curl \"$@\"\n",
    );
    let spies = "cat /proc/$PPID/environ /proc/$PPID/cmdline >>$T/seen; env >>$T/seen";
    world.task("price", &format!("{spies}\n{ASKS}\n{WORKS}"), "--gate true");
    world.task("total", WORKS, "--gate true --after price");
    world.sh("sm-tick").ok();
    wait_until("the digest arrives", || ntfy.titles(&world).len() == 3);
    let expected = ["sm is set up", "repo: price", "1 needs you · 0 landed · 1 waiting"];
    assert_eq!(ntfy.titles(&world), expected);

    let asked = ntfy.about(&world, "price");
    let question = r#"01-price asks: Cents or *floats*, "€" \ with DB_PASSWORD=[masked]"#;
    assert!(text_of(&asked).starts_with(question), "{asked}");
    assert_eq!((labels(&asked), &asked["content_type"]), (vec!["Cancel job"], &Value::Null));

    ntfy.say(&world, "hello; rm -rf /");
    ntfy.say(&world, "BCDFGHJKLM /cancel");
    ntfy.say(&world, &format!(" {}\nwhole cents", code_of(&asked).to_lowercase()));
    assert_eq!(sync(&world), ["answered 01-price"]);
    wait_until("the second digest arrives", || ntfy.titles(&world).len() == 5);
    let expected = ["repo: 01-price", "Nothing needs you · 2 landed · 0 waiting"];
    assert_eq!(ntfy.titles(&world)[3..], expected);

    ntfy.say(&world, &format!("{} and add a follow-up", code_of(&asked)));
    sync(&world);
    assert_eq!(text_of(&ntfy.about(&world, "01-price")), "That code has been used.");
    assert_eq!(world.sh("sm-queue list").slugs(), ["01-price", "02-total"]);

    assert!(world.read("seen").contains("--config -"));
    let holders = world.out(&format!("cd $T; grep -rlF {} seen store repo", ntfy.topic(&world)));
    assert_eq!(holders, "store/config.toml");
    assert_eq!(world.out("stat -c %a $SM_HOME/{config.toml,phone.json}"), "600\n600");
}

#[test]
fn real_ntfy_has_buttons_that_act_only_on_what_was_shown() {
    let Some((world, ntfy)) = with_phone("") else { return };
    world.config("project.land = 'review'");
    for name in ["green", "changed", "moved"] {
        world.task(name, WORKS, "--gate true");
    }
    world.task("red", WORKS, "--gate 'echo OUTPUT; test ! -e 04-red.txt'");
    world.task("settings", &format!("echo '[project]' >.sm.toml; {WORKS}"), "--gate true");
    world.task("broken", "echo OUTPUT; exit 1", "--gate true");
    world.drain();
    sync(&world);
    let [green, changed, moved, red, settings, broken] =
        ["green", "changed", "moved", "red", "settings", "broken"].map(|it| ntfy.about(&world, it));
    assert_eq!(labels(&green), ["Accept", "Retry", "Cancel job"]);
    assert!(text_of(&green).contains(", 1 file +1 -0."), "{green}");
    for message in [&red, &settings, &broken] {
        assert_eq!(labels(message), ["Retry", "Cancel job"]);
    }
    assert!(!Value::from(ntfy.messages(&world)).to_string().contains("OUTPUT"));

    let room = world.job("changed")["worktree"].as_str().unwrap().to_owned();
    world.sh(&format!("git -C {room} commit -q --allow-empty -m more")).ok();
    world.sh("sm-queue archive moved --done >/dev/null").ok();
    ntfy.press(&world, &green, "Accept");
    ntfy.press(&world, &green, "Cancel job");
    ntfy.press(&world, &changed, "Accept");
    ntfy.say(&world, &format!("{} do more", code_of(&moved)));
    ntfy.press(&world, &red, "Cancel job");
    ntfy.say(&world, &format!("{} /accept", code_of(&settings)));
    ntfy.press(&world, &broken, "Retry");
    let mut done = sync(&world);
    done.sort();
    let expected = [
        "accepted 01-green",
        "cancelled 04-red",
        "refused 02-changed",
        "refused 03-moved",
        "retried 06-broken",
    ];
    assert_eq!(done, expected);
    assert!(text_of(&ntfy.about(&world, "05-settings")).starts_with("/accept is not offered"));
    let again = ntfy.about(&world, ": changed");
    assert!(code_of(&again) != code_of(&changed) && !labels(&again).contains(&"Accept"), "{again}");

    world.drain();
    assert_eq!(world.out("git ls-tree --name-only main"), "01-green.txt\nREADME");
    assert_eq!(world.sh("sm-queue list").rows().len(), 5);
    assert_eq!(world.read("launches").matches("broken").count(), 2);
}

#[test]
fn real_ntfy_names_the_work_below_that_an_accept_lands_too() {
    let Some((world, ntfy)) = with_phone("") else { return };
    world.config("project.land = 'review'");
    world.task("low", WORKS, "--gate true");
    world.task("top", WORKS, "--gate true --after low");
    world.drain();
    sync(&world);
    let [low, top] = ["low", "top"].map(|it| ntfy.about(&world, it));
    assert!(text_of(&top).contains("Accepting it also lands 01-low."), "{top}");
    ntfy.press(&world, &top, "Accept");
    assert_eq!(sync(&world), ["accepted 02-top"]);
    ntfy.press(&world, &low, "Cancel job");
    sync(&world);
    assert!(text_of(&ntfy.about(&world, "01-low")).contains("has moved on"));
    world.drain();
    assert_eq!(world.out("git ls-tree --name-only main"), "01-low.txt\n02-top.txt\nREADME");
}

#[test]
fn real_ntfy_that_is_down_loses_no_message_and_gets_no_stale_one() {
    let Some((world, mut ntfy)) = with_phone("") else { return };
    world.sh("mv $SM_HOME/tick.sh $T").ok();
    ntfy.stop();
    world.task("price", &format!("{ASKS}\n{WORKS}"), "--gate true");
    world.task("stale", ASKS, "--gate true");
    world.drain();
    let failed = world.sh("sm-phone sync").fails(1, &["does not answer", "none is lost"]);
    assert!(!failed.stderr.contains(&ntfy.topic(&world)));
    assert!(world.sh("sm-setup doctor | grep '\"phone\"'").stdout.contains("does not answer"));
    assert!(world.out("sm").contains("Messages to your phone wait"));
    let damaged = world.out(
        "cp $SM_HOME/phone.json $T; echo { >$SM_HOME/phone.json; sm; mv $T/phone.json $SM_HOME",
    );
    assert!(damaged.contains("A file in the store can't be read"), "{damaged}");
    world.sh("mv $T/tick.sh $SM_HOME; sm-queue cancel stale").ok();

    ntfy.restart(&world);
    sync(&world);
    sync(&world);
    assert_eq!(ntfy.titles(&world), ["repo: price", "1 needs you · 0 landed · 0 waiting"]);

    // The server keeps its messages in memory, so it now forgets the one that the last poll ended on.
    let code = code_of(&ntfy.about(&world, "price"));
    ntfy.stop();
    ntfy.restart(&world);
    ntfy.say(&world, &format!("{code} whole cents"));
    let both = world.sh("sm-phone sync & sm-phone sync; wait").ok().stdout;
    assert_eq!(both.matches("answered").count(), 1, "{both}");
    world.drain();
    assert_eq!((&*world.state("price"), resets(&world, "price")), ("completed landed", 1));
}

#[test]
fn real_ntfy_with_a_login_gets_the_token_and_no_message_does() {
    let Some((world, ntfy)) = with_server(server::PRIVATE) else { return };
    let token = ntfy.add_user(&world);
    let set_up = "sm-setup phone --server $SERVER --token-stdin";
    world.sh("sm-setup phone --server $SERVER").fails(1, &["HTTP 403", "--token-stdin"]);
    world.pipe(format!("tk_{}", "x".repeat(29)), set_up).fails(1, &["HTTP 401", "not changed"]);
    assert!(!world.read("store/config.toml").contains("phone"));
    let done = world.pipe(format!("{token}\n"), set_up).ok();
    assert!(done.stderr.contains("ntfy access everyone 'sm-*' write-only"), "{done:?}");
    world.sh("sm-setup cron").ok();

    world.task("broken", "exit 1", "--gate true");
    world.drain();
    sync(&world);
    let typed = ntfy.about(&world, "broken");
    assert!(labels(&typed).is_empty() && text_of(&typed).contains("or /retry or /cancel."));
    ntfy.say(&world, &format!("{} /retry", code_of(&typed)));
    ntfy.admin(&world, "access everyone 'sm-*' write-only");
    assert_eq!(sync(&world), ["retried 01-broken"]);
    world.drain();
    sync(&world);
    ntfy.press(&world, &ntfy.about(&world, ": broken"), "Cancel job");
    assert_eq!(sync(&world), ["cancelled 01-broken"]);

    let shown = format!("{:?} {done:?} {}", ntfy.messages(&world), world.out("crontab -l"));
    assert!(!shown.contains(&token));
    assert_eq!(world.out(&format!("cd $T; grep -rlF {token} store home")), "store/config.toml");
}

#[test]
fn real_ntfy_is_left_alone_once_it_has_limited_us() {
    let Some((world, ntfy)) = with_phone("visitor-message-daily-limit: 1") else { return };
    world.task("price", ASKS, "--gate true");
    world.drain();
    world.sh("sm-phone sync").fails(1, &["has limited our calls"]);
    assert_eq!(ntfy.titles(&world), ["sm is set up"]);
    world.program("curl", "#!/bin/sh\necho called >$T/called\n");
    world.sh("sm-phone sync").fails(1, &["wait until", "has limited our calls"]);
    assert_eq!(world.read("called"), "");
}

#[test]
fn real_ntfy_hears_once_of_held_jobs_and_of_completed_ones_only_by_choice() {
    let Some((world, ntfy)) = with_phone("") else { return };
    world.task("before", WORKS, "--gate true");
    world.drain();
    world.config("phone.notify_on = 'all'");
    sync(&world);
    world.task("after", WORKS, "--gate true");
    world.drain();
    world.config("project.setup = 'echo OUTPUT; false'");
    world.task("held", WORKS, "--gate true");
    world.drain();
    sync(&world);
    sync(&world);
    let expected = [
        "Nothing needs you · 1 landed · 0 waiting",
        "repo: after",
        "Jobs are held: setup failed",
        "1 needs you · 1 landed · 1 waiting",
    ];
    assert_eq!(ntfy.titles(&world)[1..], expected);
    assert!(text_of(&ntfy.about(&world, "setup failed")).starts_with("Waiting: 03-held\n"));
    assert!(!Value::from(ntfy.messages(&world)).to_string().contains("OUTPUT"));
}

#[test]
fn real_ntfy_gets_each_message_and_gives_each_order_once_with_a_kill_at_any_step() {
    let Some((world, ntfy)) = with_phone("") else { return };
    // Runs a sync that dies at its `step`th point. False if it has fewer.
    let is_killed = |step: usize| {
        let crash = format!("SM_CRASH_IN=sm-phone SM_CRASH_TRACE=$T/trace SM_CRASH_AT={step}");
        world.sh(&format!("rm -f $T/trace; {crash} sm-phone sync")).code != 0
    };
    let mut step = 0;
    loop {
        step += 1;
        let name = format!("job{step}");
        world.task(&name, "exit 1", "--gate true");
        world.sh("sm-tick --drain; sm-queue pause").ok();
        let was_sending = is_killed(step);
        sync(&world);
        let title = format!("repo: {name}");
        assert_eq!(ntfy.titles(&world).iter().filter(|it| **it == title).count(), 1, "{step}");

        ntfy.say(&world, &format!("{} again", code_of(&ntfy.about(&world, &title))));
        let was_answering = is_killed(step);
        sync(&world);
        assert_eq!(resets(&world, &name), 1, "{step}");
        let response = ntfy.about(&world, &format!("-{name}"));
        assert_eq!(text_of(&response), "Queued again, with your words.", "{step}");
        world.sh(&format!("sm-queue cancel {name}; sm-queue resume")).ok();
        if !was_sending && !was_answering {
            break;
        }
    }
    assert!(step > 10, "only {step} points were passed");
}

#[test]
fn real_ntfy_keeps_its_topic_until_setup_is_told_otherwise() {
    let Some((world, ntfy)) = with_server("") else { return };
    let before = world.read("store/config.toml");
    world.sh("sm-setup phone --server $SERVER/nowhere").fails(1, &["check the server's address"]);
    let first = world.sh("sm-setup phone --server $SERVER/").ok();
    let topic = ntfy.topic(&world);
    assert!(first.stderr.contains(&topic) && first.stderr.contains("never runs sm-phone"));
    assert!(!first.stdout.contains(&topic) && world.read("store/config.toml").starts_with(&before));
    let again = world.sh("rm $SM_HOME/tick.sh; sm-setup phone --server $SERVER").ok();
    assert!(again.rows()[0]["action"] == "keep" && again.stderr.contains(&topic));
    assert_eq!(ntfy.titles(&world), ["sm is set up"]);
    let doctor = || world.sh("sm-setup doctor | grep '\"phone\"'").rows().remove(0);
    assert_eq!(doctor()["level"], "ok");
    world.sh("chmod 644 $SM_HOME/config.toml").ok();
    assert!(doctor()["fix"].as_str().unwrap().starts_with("chmod 600"));

    world.sh("sm-setup phone --server $SERVER --new-topic; sm-phone sync").ok();
    assert_ne!(ntfy.topic(&world), topic);
    world.sh("sm-setup uninstall; test ! -e $SM_HOME/phone.json").ok();
    assert_eq!(world.read("store/config.toml"), before);
}

#[test]
fn with_no_phone_a_sync_and_a_dry_run_call_nothing_and_write_nothing() {
    let world = World::plain();
    world.program("curl", "#!/bin/sh\necho called >$T/called\n");
    let before = world.read("store/config.toml");
    world.sh("sm-phone sync").fails(0, &["sm setup phone"]);
    assert_eq!(world.sh("sm-phone sync --background").ok().stderr, "");
    let planned = world.sh("sm-setup phone --dry-run").ok().rows();
    assert_eq!(planned[0]["detail"], "a topic on https://ntfy.sh");
    world.sh("sm-setup phone --server ntfy.example").fails(2, &["expected an address"]);
    world.sh("sm-setup phone --token-stdin").fails(2, &["expected an access token"]);
    assert_eq!(world.out("ls $SM_HOME"), "config.toml");
    assert_eq!((world.read("store/config.toml"), world.read("called")), (before, String::new()));
}

#[test]
fn notify_can_be_kept_to_what_needs_the_person() {
    let world = World::new();
    world.program("note", "#!/bin/sh\njq -r '.slug // .title' >>$T/notes\n");
    world.config("notify = ['note']\nnotify_on = 'needs_you'\nnotify_digest = true");
    world.task("quiet", WORKS, "--gate true");
    world.drain();
    world.config("notify_digest = false");
    world.task("fine", WORKS, "--gate true");
    world.task("price", ASKS, "--gate true");
    world.drain();
    world.config("notify_digest = true");
    world.drain();
    assert_eq!(world.read("notes"), "03-price\n1 needs you · 1 landed · 0 waiting\n");
}

#[test]
fn the_sandbox_hides_a_config_that_is_a_link_to_the_persons_dotfiles() {
    let Some(world) = crate::sandbox::guarded() else { return };
    world.write("home/.dotfiles/other", "shown\n");
    world.sh("mv $SM_HOME/config.toml ~/.dotfiles; ln -s ~/.dotfiles/config.toml $SM_HOME").ok();
    let ran = world.sh("sm-sandbox cat ~/.dotfiles/{other,config.toml}").fails(1, &["config.toml"]);
    assert_eq!(ran.stdout, "shown\n");
}
