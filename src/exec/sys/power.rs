//! The battery, and the programs that hold off idle sleep.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use super::is_portable;

/// How full the battery is, in percent, if the machine is running on it.
pub fn unplugged_percent() -> Option<u8> {
    let mut pmset = Command::new("pmset");
    let pmset = is_portable().then(|| pmset.args(["-g", "batt"]).stdin(Stdio::null()).output());
    match pmset {
        Some(Ok(output)) => in_pmset(&String::from_utf8_lossy(&output.stdout)),
        _ => in_sysfs(Path::new("/sys/class/power_supply")),
    }
}

/// Parses `pmset -g batt`. The first line names the power source, and each battery has a line with
/// `NN%;`.
fn in_pmset(report: &str) -> Option<u8> {
    let (source, batteries) = report.split_once('\n')?;
    let (before, _) = batteries.split_once("%;").filter(|_| !source.contains("AC Power"))?;
    before.rsplit(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// See the kernel's `sysfs-class-power`. A mouse's battery has the scope `Device`.
fn in_sysfs(class: &Path) -> Option<u8> {
    let read =
        |supply: &Path, name| Some(fs::read_to_string(supply.join(name)).ok()?.trim().to_owned());
    let is = |supply: &Path, name, value| read(supply, name).as_deref() == Some(value);
    let supplies = fs::read_dir(class).ok()?.flatten().map(|entry| entry.path());
    let (batteries, chargers): (Vec<_>, Vec<_>) = supplies
        .filter(|supply| !is(supply, "scope", "Device"))
        .partition(|supply| is(supply, "type", "Battery"));
    let is_unplugged = batteries.iter().any(|battery| is(battery, "status", "Discharging"))
        && !chargers.iter().any(|charger| is(charger, "online", "1"));
    let levels = batteries.iter().filter_map(|battery| read(battery, "capacity")?.parse().ok());
    let levels: Vec<usize> = levels.filter(|_| is_unplugged).collect();
    levels.iter().sum::<usize>().checked_div(levels.len())?.try_into().ok()
}

/// The commands that keep this machine awake until their stdin is closed, the best first.
pub fn wake_keepers() -> Vec<Command> {
    // Outside a login session, polkit may allow `idle` and refuse `sleep`. GNOME heeds only `sleep`.
    let inhibit = |what| ["systemd-inhibit", what, "--who=sm-tools", "--why=The queue has work"];
    let all: [&[&str]; 3] =
        [&["caffeinate", "-i"], &inhibit("--what=idle:sleep"), &inhibit("--what=idle")];
    let installed = |words: &[&str]| {
        let mut command = Command::new(which::which(words[0]).ok()?);
        command.args(&words[1..]).arg("cat");
        Some(command)
    };
    all.into_iter().filter_map(installed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pmset_tells_a_level_only_when_unplugged() {
        let report = |source| {
            format!(
                "Now drawing from '{source}'\n -InternalBattery-0 (id=4653155)\t17%; discharging; 0:48 remaining present: true\n"
            )
        };
        assert_eq!(in_pmset(&report("Battery Power")), Some(17));
        assert_eq!(in_pmset(&report("AC Power")), None);
        assert_eq!(in_pmset("Now drawing from 'AC Power'\n"), None);
    }

    #[test]
    fn sysfs_counts_the_machines_own_batteries_while_no_charger_is_online() {
        let level = |supplies: &[&str]| {
            let class = tempfile::tempdir().unwrap();
            for (number, supply) in supplies.iter().enumerate() {
                let directory = class.path().join(number.to_string());
                fs::create_dir(&directory).unwrap();
                for (name, value) in supply.split(' ').filter_map(|pair| pair.split_once('=')) {
                    fs::write(directory.join(name), format!("{value}\n")).unwrap();
                }
            }
            in_sysfs(class.path())
        };
        let low = "type=Battery status=Discharging capacity=10";
        assert_eq!(level(&[low, "type=Mains online=0"]), Some(10));
        assert_eq!(level(&[low, "type=Battery status=Unknown capacity=90"]), Some(50));
        assert_eq!(level(&[low, "type=USB online=1"]), None);
        assert_eq!(level(&["type=Battery status=Charging capacity=10"]), None);
        assert_eq!(level(&["type=Battery scope=Device status=Discharging capacity=5"]), None);
        assert_eq!(level(&[]), None);
    }
}
