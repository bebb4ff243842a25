use super::*;

type Tree<'a> = &'a [(&'a str, &'a str)];

/// A project of these files, on a machine that has uv and no optional linter.
struct Fake<'a>(Tree<'a>);

impl Files for Fake<'_> {
    fn has(&self, path: &str) -> bool {
        self.read(path).is_some()
    }

    fn read(&self, path: &str) -> Option<Result<String, String>> {
        self.0.iter().find(|file| file.0 == path).map(|file| Ok(file.1.into()))
    }

    fn list(&self, directory: &str) -> Vec<String> {
        let inside = self.0.iter().filter_map(|it| it.0.strip_prefix(directory)?.strip_prefix('/'));
        inside.filter_map(|path| path.split('/').next()).map(String::from).collect()
    }

    fn has_program(&self, name: &str) -> bool {
        is_among("uvx tox python black isort flake8", name)
    }
}

const CI: &str = ".github/workflows/ci.yml";

fn gate(files: Tree) -> Vec<String> {
    propose(&Fake(files)).gate.into_iter().map(|it| it.command).collect()
}

fn reasons(files: Tree) -> String {
    String::from_iter(
        propose(&Fake(files)).left_out.iter().map(|it| format!("{}: {}\n", it.what, it.why)),
    )
}

/// A workflow whose one step runs `script`.
fn running(script: &str) -> String {
    format!("on: push\njobs:\n  a:\n    steps:\n    - run: {}\n", Value::from(script))
}

#[test]
fn a_step_gives_its_known_checks_in_their_checking_form() {
    for (script, expected) in [
        ("pip install -e .\npytest -q \\\n  tests # all\necho done", &["pytest -q tests"][..]),
        ("cargo fmt --all && cargo test 2>&1 | tee log", &[]),
        ("cargo test 2>&1 | tee log", &["cargo test"]),
        ("cargo fmt --all; cargo clippy --fix", &["cargo fmt --check --all", "cargo clippy"]),
        ("black . && isort --check .", &["black --check .", "isort --check ."]),
        ("pip install ruff; ruff check", &["uvx ruff check"]),
        ("npx prettier --write .", &["npx prettier --check ."]),
        (
            "python -m coverage run -m pytest\ncoverage report",
            &["python -m coverage run -m pytest"],
        ),
        ("uv run --python 3.9 --group t mypy src", &["uv run --group t mypy src"]),
        ("cd api\nP=./...\nGOFLAGS=-race go test $P", &["(cd api && GOFLAGS=-race go test ./...)"]),
        ("test -z \"$(gofmt -l .)\"", &["! git ls-files -z '*.go' | xargs -0 gofmt -l | grep ."]),
        ("./mvnw -B -P fast verify", &["./mvnw -B -P fast verify"]),
        ("./gradlew :app:test spotlessCheck", &["./gradlew :app:test spotlessCheck"]),
        (
            "mvn verify deploy\n./gradlew build publish\nmvn verify -Prelease\nmvn package -DskipTests",
            &[],
        ),
        ("cargo publish\nnpm publish\ntwine upload dist/*\nsudo apt-get install x", &[]),
        ("pytest || true\nif x; then mypy; fi\nfor a in b; do ruff check; done", &[]),
        ("pytest $ARGS\nmypy $(curl x)\ncd ..\ncargo test", &[]),
        ("pytest --key ${{ secrets.KEY }}\nmypy '${{ steps.a.outputs.b }}'", &[]),
        ("cargo +nightly test\ncargo test --target wasm32\njest --watch\ngolangci-lint run", &[]),
        ("pytest '\u{1b}[2J'\nmypy \u{202e}a", &[]),
    ] {
        assert_eq!(gate(&[(CI, &running(script))]), expected, "{script}");
    }
}

#[test]
fn only_what_holds_back_new_code_counts() {
    let cases = [
        ("on: [pull_request]", "", "", None),
        ("on: {push: {branches: [main], tags: ['*']}}", "", "", None),
        ("on: {push: {tags: ['*']}}", "", "", Some("no push")),
        ("on: [release, schedule, workflow_dispatch]", "", "", Some("no push")),
        ("on: push", "if: \"startsWith(github.ref, 'refs/tags')\",", "", Some("`if`")),
        ("on: push", "if: needs.changes.outputs.code == 'true',", "", None),
        ("on: push", "", "if: failure(),", Some("`if`")),
        ("on: push", "", "if: \"${{ !cancelled() && runner.os == 'Linux' }}\",", None),
        ("on: push", "continue-on-error: true,", "", Some("ignored")),
        ("on: push", "", "continue-on-error: '${{ matrix.unstable }}',", None),
        ("on: push", "runs-on: windows-latest,", "", Some("Windows")),
        ("on: push", "services: {postgres: {image: x}},", "", Some("postgres")),
        ("on: push", "", "env: {KEY: '${{ secrets.KEY }}'},", Some("the secret KEY")),
        ("on: push", "env: {CODECOV_TOKEN: '${{ secrets.C }}'},", "", None),
    ];
    for (on, job, step, why) in cases {
        let workflow = format!("{on}\njobs: {{a: {{{job} steps: [{{{step} run: mypy}}]}}}}");
        let files = [(".forgejo/workflows/a.yaml", &*workflow)];
        assert_eq!(gate(&files).len(), usize::from(why.is_none()), "{workflow}");
        assert!(reasons(&files).contains(why.unwrap_or_default()), "{workflow}");
    }
}

#[test]
fn a_matrix_gives_each_tool_once_as_linux_runs_it() {
    let workflow = "on: push
env: {RUSTFLAGS: -D warnings, CARGO_TERM_COLOR: always}
defaults: {run: {working-directory: core}}
jobs:
  a:
    runs-on: ${{ matrix.os }}
    strategy:
      matrix:
        os: [macos-14, ubuntu-24.04]
        task: [test, clippy]
        include: [{os: macos-14, flags: --features mac}]
    steps:
    - run: cargo ${{ matrix.task }} ${{ matrix.flags || '--all' }}
  b: {steps: [{run: cargo test --release}]}";
    let line = |task| format!("(cd core && RUSTFLAGS='-D warnings' cargo {task} --all)");
    assert_eq!(gate(&[(CI, workflow)]), [line("clippy"), line("test")]);
    assert!(reasons(&[(CI, workflow)]).contains("--release: the gate already runs cargo test"));
}

#[test]
fn neither_a_few_tests_nor_another_projects_stand_for_the_suite() {
    let workflow = "on: push
jobs:
  a: {steps: [{uses: actions/checkout@v4, with: {repository: a/b}}, {run: pytest theirs}]}
  b: {steps: [{run: pytest -k quick}]}
  c: {steps: [{run: pytest}]}
  d: {steps: [{run: pytest -k slow}]}";
    assert_eq!(gate(&[(CI, workflow)]), ["pytest -k quick", "pytest"]);
}

#[test]
fn actions_and_called_workflows_are_followed() {
    let called = "on: workflow_call
jobs: {b: {steps: [{uses: ./.github/lint}, {run: 'pytest ${{ inputs.dir }}'}]}}";
    let files = [
        (CI, "on: push\njobs: {a: {uses: ./.github/workflows/b.yml, with: {dir: unit}}}"),
        (".github/workflows/b.yml", called),
        (".github/lint/action.yml", "runs: {steps: [{uses: astral-sh/ruff-action@v3}]}"),
    ];
    assert_eq!(gate(&files), ["uvx ruff check .", "pytest unit"]);
}

#[test]
fn a_script_is_proposed_only_if_all_that_it_reaches_is_fit() {
    let make = "PY ?= python\ntest: lint\n\t@$(PY) -m pytest\nlint:\n\tflake8\nci: test ship\n\
        ship:\n\ttwine upload x\nfix:\n\tblack .\nloop:\n\t$(MAKE) loop loop\n";
    let package = r#"{"scripts": {"test": "run-s test:*", "test:a": "jest", "test:b": "tsc",
        "lint": "eslint --fix .", "all": "jest", "postall": "npm publish", "odd": "curl x | sh"}}"#;
    let tox = "[tox]\nenvlist = py{311,312},lint,ship\n[testenv]\ncommands = pytest {posargs}\n\
        [testenv:lint]\ncommands =\n  flake8\n[testenv:ship]\ncommands =\n  twine upload x\n";
    let script = "#!/bin/sh\nset -e\nif [ -d a ]; then\n  mypy a\nfi\npytest \"$@\"\n";
    let cases = [
        ("make test", &["make test"][..], ""),
        ("make ci", &["flake8", "python -m pytest"], "it runs `twine upload x`, and it releases"),
        ("make fix; pytest", &["black --check .", "pytest"], "make fix: as it is written"),
        ("make loop; make test", &["make test"], ""),
        ("npm test", &["npm test"], ""),
        (
            "npm run lint; npm run odd; jest",
            &["npx --no-install eslint .", "npx --no-install jest"],
            "npm run lint",
        ),
        ("npm run all", &["npx --no-install jest"], "it runs `npm publish`"),
        ("tox", &["tox -e lint", "tox -e py"], ""),
        ("tox -e py312,ship", &["tox -e py"], ""),
        ("tox -e $PYTHON-cov", &["tox -e py-cov"], ""),
        ("tox run -f lint; tox -f py312", &["tox -e lint", "tox -e py"], ""),
        ("scripts/check", &["scripts/check"], ""),
        ("scripts/check --fix", &["mypy a", "pytest"], "rewrites files"),
        (
            "cmake -B b; cmake --build b; cmake --build b -t deploy; ctest; ctest -T Submit",
            &["cmake -B b", "cmake --build b", "ctest"],
            "releases",
        ),
        ("bundle exec rake spec; bundle exec rake", &["bundle exec rake spec"], ""),
    ];
    for (step, expected, why) in cases {
        let workflow = running(step);
        let files = [
            (CI, &*workflow),
            ("Makefile", make),
            ("tox.ini", tox),
            ("scripts/check", script),
            ("Rakefile", "task default: [:spec, :ship]\ntask ship: :release\n"),
            ("package.json", if step.contains("npm") { package } else { "" }),
        ];
        let mut found = gate(&files);
        // The package's `lint` script is added wherever CI runs no linter.
        found.retain(|it| step.contains("lint") || !it.contains("eslint"));
        assert_eq!(found, expected, "{step}");
        assert!(reasons(&files).contains(why), "{step}: {}", reasons(&files));
    }
}

/// The gate of a project whose CI runs `step`.
fn gate_of(step: &str, files: Tree) -> Vec<String> {
    let workflow = running(step);
    gate(&[&[(CI, &*workflow)], files].concat())
}

#[test]
fn a_make_target_gives_way_to_its_checks_if_it_does_more_or_hides_their_failure() {
    for (rest, is_whole) in [
        ("ci: test\n\trm -rf build; echo done >/dev/null", true),
        ("ci: test a.o\n\tmypy || exit 1", true),
        ("ci: test\n\tset -eo pipefail; mypy | tee log; true", true),
        ("ci: test push-api\npush-%:\n\tdocker push x", false),
        ("ci: test out/a.sent\nout/%.sent:\n\tscp a b:", false),
        ("ci: test\n\techo $$(sed -n 2p a)", true),
        ("ci: test\n\tsed -Ei s/a/b/ a", false),
        ("ci: test unknown", false),
        ("define SHIP\n@docker push x\nendef\nci: test\n\t$(SHIP)", false),
        ("ci: test\n\t$(FROM_ENV) x", false),
        ("ci: test docs\ndocs: ; mkdocs gh-deploy --branch=pages", false),
        ("include more.mk\nci: test", false),
        ("ci: test\n\t./publish.sh", false),
        ("ci: test\n\tcp app /usr/local/bin/app", false),
        ("ci: test\n\trm -rf ~/.cache/app", false),
        ("ci: test\n\techo 1 > more.mk", false),
        ("ci: test\n\techo $$(docker push x)", false),
        ("ci:\n\tpytest | tee log", false),
        ("ci:\n\tpytest || echo failed", false),
        ("ci:\n\tpytest; echo done", false),
        ("ci:\n\tpytest & wait", false),
    ] {
        let make = format!("test:\n\tpytest\n{rest}\n");
        let files = [
            ("Makefile", &*make),
            ("more.mk", "ci: up\nup:\n\tscp a b:"),
            ("publish.sh", "cp a b"),
        ];
        assert_eq!(
            gate_of("make ci", &files),
            [if is_whole { "make ci" } else { "pytest" }],
            "{rest}"
        );
    }
}

#[test]
fn each_check_keeps_its_own_directory_and_variables_and_loses_what_rewrites() {
    let member = |script| format!(r#"{{"scripts": {{"ci": "{script}"}}}}"#);
    let (ships, tests) = (member("jest && npm publish"), member("jest"));
    let files = [
        ("package.json", r#"{"workspaces": ["packages/**"]}"#),
        ("packages/a/b/package.json", &ships),
        ("web/package.json", &tests),
        ("Makefile", "export PYTHONPATH := src\nall:\n\tpytest\n\tcurl x\n"),
        ("justfile", "all:\n  #!/bin/sh\n  cd api\n  pytest\n  curl x\n"),
        ("ci.sh", "mypy\npytest\n"),
        ("tools/tag_latest.py", ""),
        ("tools/update_test_data.py", ""),
        ("tools/run_tests.py", ""),
        (
            "tox.ini",
            "[testenv]\nchangedir = t\nsetenv =\n  A = b\ncommands =\n  pytest\n  py312: twine upload x\n\
             [testenv:lint]\nchangedir = .\nsetenv =\n  CI = 1\ncommands = black {env:FLAGS:-q} .",
        ),
    ];
    let jest = "(cd packages/a/b && npx --no-install jest)";
    let ctest = [
        "cmake -S . -B build",
        "cmake --build build",
        "ctest --test-dir build --output-on-failure",
    ];
    for (step, expected) in [
        ("pushd web; mypy; popd; pytest", &["(cd web && mypy)", "pytest"][..]),
        ("(cd web && mypy)\ncd web; cd -\npytest", &["(cd web && mypy)", "pytest"]),
        ("npm run ci --workspaces", &[jest]),
        ("npm --prefix web run ci -- -u", &["(cd web && npx --no-install jest)"]),
        ("go test ./... -update; npx prettier -lw .", &["npx prettier --check .", "go test ./..."]),
        ("make", &["PYTHONPATH=src pytest"]),
        ("just", &["(cd api && pytest)"]),
        ("sh ci.sh", &["mypy", "pytest"]),
        ("tox -e lint -e py", &["black --check -q .", "(cd t && A=b pytest)"]),
        (
            "python tools/tag_latest.py; python tools/update_test_data.py; python tools/run_tests.py",
            &["python tools/run_tests.py"],
        ),
        ("go test $(go list ./...)", &["go test $(go list ./...)"]),
        (
            "test -z \"$(gofmt -l .)\" && go test ./...",
            &["! git ls-files -z '*.go' | xargs -0 gofmt -l | grep .", "go test ./..."],
        ),
    ] {
        assert_eq!(gate_of(step, &files), expected, "{step}");
    }
    let files = [
        ("Rakefile", "task default: [\n  :spec,\n  :deploy\n]\n"),
        ("CMakeLists.txt", "enable_testing()"),
    ];
    assert_eq!(gate_of("rake; mkdir build; cd build; cmake ..; make; ctest", &files), ctest);
}

#[test]
fn ordinary_spellings_of_ci_lose_no_tests() {
    let workflow = "on: push
jobs:
  a: {steps: [{run: pytest tests/unit}]}
  b: {steps: [{run: pytest tests/functional}]}
  c: {steps: [{run: pytest -q tests/unit}]}
  d: {steps: [{uses: actions/checkout@v4, with: {path: app}}, {run: mypy, working-directory: app}]}
  e: {environment: production, steps: [{run: python smoke_test.py}]}";
    let files = [(CI, workflow), ("smoke_test.py", "")];
    assert_eq!(gate(&files), ["mypy", "pytest tests/unit", "pytest tests/functional"]);
    let gitlab = ".t: {script: [pytest]}\n\
        a: {script: [!reference [.t, script]], rules: [{if: $CI_COMMIT_TAG == null}]}";
    assert_eq!(gate(&[(".gitlab-ci.yml", gitlab)]), ["pytest"]);
    let hook =
        "repos: [{repo: local, hooks: [{id: t, entry: pytest, files: '^$', always_run: true}]}]";
    assert_eq!(gate(&[(".pre-commit-config.yaml", hook)]), ["pytest"]);
}

#[test]
fn hooks_and_a_locked_tox_become_commands_of_their_own() {
    let hooks = r"repos:
- repo: https://example.org/ruff
  rev: 0123abc  # frozen: v0.9.1
  hooks: [{id: ruff, args: [--fix]}, {id: ruff-format}]
- repo: https://example.org/more
  rev: v2.0.0
  hooks:
  - {id: codespell, args: [-w], exclude: '(?x)^( a | b\d )/'}
  - {id: mypy}
  - {id: end-of-file-fixer}
  - {id: flake8, stages: [manual]}
- repo: local
  hooks: [{id: own, entry: pylint, types: [python]}, {id: ship, entry: twine upload}]";
    let pyproject = r#"[tool.ruff]
fix = true
[tool.tox.env_run_base]
runner = "uv-venv-lock-runner"
commands = [["pytest", "--basetemp={env_tmp_dir}", {replace = "posargs", default = ["t"]}]]
[tool.tox.env.types]
dependency_groups = ["types"]
commands = [["mypy"]]"#;
    let workflow = running("uv run tox run -e py3.13,types\nuv run pre-commit run -a");
    let files = [
        (CI, &*workflow),
        (".pre-commit-config.yaml", hooks),
        ("pyproject.toml", pyproject),
        ("uv.lock", ""),
    ];
    let expected = [
        "uvx ruff@0.9.1 format --check .",
        "uvx ruff@0.9.1 check --no-fix .",
        "git ls-files -z | grep -zvE -e '^(a|b[0-9])/' | xargs -0 uvx codespell@2.0.0",
        "git ls-files -z '*.py' | xargs -0 uv run --frozen pylint",
        "uv run --frozen --group types mypy",
        "uv run --frozen pytest t",
    ];
    assert_eq!(gate(&files), expected);
    assert_eq!(propose(&Fake(&files)).gate[1].source, ".pre-commit-config.yaml, hook ruff");
    for why in ["end-of-file-fixer: only pre-commit", "the gate already runs mypy"] {
        assert!(reasons(&files).contains(why), "{}", reasons(&files));
    }
}

#[test]
fn gitlabs_jobs_inherit_and_may_be_manual() {
    let file = ".base: {script: [cargo test]}\nunit: {extends: .base}\n\
        a: {script: cargo clippy, when: manual}\nb: {script: mypy, allow_failure: true}\n\
        c: {script: flake8, stage: deploy}\nd: {script: pylint, rules: [{if: $CI_COMMIT_TAG}]}";
    assert_eq!(gate(&[(".gitlab-ci.yml", file)]), ["cargo test"]);
}

#[test]
fn without_ci_the_gate_follows_the_projects_files() {
    let script = ("package.json", r#"{"scripts": {"test": "vitest run"}}"#);
    let both =
        ("package.json", r#"{"scripts": {"test": "jest", "lint": "xo", "typecheck": "tsc"}}"#);
    let stub = ("package.json", r#"{"scripts": {"test": "echo no test specified && exit 1"}}"#);
    let needy = "on: push\njobs: {a: {services: {db: {}}, steps: [{run: cargo test}]}}";
    let cases: [(Tree, &[&str]); 13] = [
        (&[("Cargo.toml", "")], &["cargo test"]),
        (&[("Cargo.toml", ""), ("Makefile", "test:\n\tcargo test --all\n")], &["make test"]),
        (&[("go.mod", ""), ("justfile", "test *args:\n  go test {{args}}\n")], &["just test"]),
        (&[("go.mod", ""), ("Makefile", "test := 1\ntests:\n")], &["go test ./..."]),
        (&[("Makefile", "test: t\n\t./run_tests\nt:\n\t$(CC) t.c\n")], &["make test"]),
        (&[script, ("pnpm-lock.yaml", "")], &["pnpm test"]),
        (&[both], &["npm run lint", "npm run typecheck", "npm test"]),
        (&[("pyproject.toml", "[tool.pytest]"), ("uv.lock", "")], &["uv run --frozen pytest"]),
        (&[("pytest.ini", ""), (".venv/pyvenv.cfg", "")], &[".venv/bin/python -m pytest"]),
        (&[("Cargo.toml", ""), (CI, needy)], &[]),
        (&[stub], &[]),
        (&[("package.json", "[")], &[]),
        (&[], &[]),
    ];
    for (files, expected) in cases {
        assert_eq!(gate(files), expected, "{files:?}");
    }
}

#[test]
fn a_package_that_no_room_would_install_gets_a_set_up() {
    let package = r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}}"#;
    let installs = |files: Tree| propose(&Fake(files)).installs;
    assert_eq!(installs(&[("package.json", package)]), ["npm install --no-package-lock"]);
    assert!(installs(&[("package.json", package), ("yarn.lock", "")]).is_empty());
    let workflow = running("npm --prefix web run build; cd web; npm test");
    let inner = [(CI, &*workflow), ("web/package.json", package), ("web/package-lock.json", "")];
    assert_eq!(installs(&inner), ["(cd web && npm ci)"]);
    let by_make = [("Makefile", "test:\n\tcd web && npm test\n"), inner[1], inner[2]];
    assert_eq!(installs(&by_make), ["(cd web && npm ci)"]);
}

#[test]
fn a_files_layout_changes_nothing_and_a_bad_file_is_named() {
    let plain = "on: push\njobs:\n  a:\n    steps:\n    - run: |\n        mypy\n        pytest\n";
    let merged =
        "x: &s {run: mypy}\ny: &j {steps: [*s, {run: pytest}]}\non: push\njobs: {a: {<<: *j}}";
    for text in [plain, &plain.replace('\n', "\r\n"), &format!("\u{feff}{plain}"), merged] {
        assert_eq!(gate(&[(CI, text)]), ["mypy", "pytest"], "{text}");
    }
    let level = |n: usize| format!("a{}: &a{} [{}]\n", n + 1, n + 1, format!("*a{n},").repeat(9));
    let exploding = format!("a0: &a0 x\n{}", String::from_iter((0..30).map(level)));
    let deep = "- ".repeat(5000);
    for (text, why) in
        [("on: push\njobs: [", "at line"), (&exploding, "too large"), (&deep, "deeply")]
    {
        let files = [(CI, text), ("go.mod", "")];
        assert_eq!(gate(&files), ["go test ./..."]);
        assert!(reasons(&files).contains(why), "{}", reasons(&files));
    }
    for odd in [
        "[]",
        "a",
        "on: push\njobs: [1]",
        "on: push\njobs: {a: {env: 1, steps: [1, {run: '${{ ((' }]}}",
    ] {
        assert!(
            gate(&[(CI, odd), (".gitlab-ci.yml", odd), (".pre-commit-config.yaml", odd)])
                .is_empty()
        );
    }
}
