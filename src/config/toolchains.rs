//! One row for each package manager or build tool: what it installs from, and where it caches.
//!
//! A room's set-up reads the lock files and installs, and the sandbox reads the caches.

pub const NODE_MODULES: &str = "node_modules";

/// Lists are separated by spaces.
pub struct Toolchain {
    pub program: &'static str,
    locks: &'static str,
    /// The command that installs exactly what a lock file lists. `None` if a build does that.
    pub install: Option<&'static str>,
    /// The directory that `install` fills. If it is set, rooms run `install` without being asked,
    /// taking for each directory the first row whose lock file exists.
    pub installs_into: Option<&'static str>,
    /// Globs for the other files that say what to install, in any directory.
    pub manifests: &'static str,
    /// The cache directories that a sandbox lets the tool write, as in `sandbox::known`. Never list
    /// all of `~/.cache`, because shells keep code there.
    pub caches: &'static str,
    /// Files that the tool locks, in a directory that must stay read-only.
    pub cache_locks: &'static str,
}

const fn caching(program: &'static str, caches: &'static str) -> Toolchain {
    Toolchain {
        program,
        locks: "",
        install: None,
        installs_into: None,
        manifests: "",
        caches,
        cache_locks: "",
    }
}

pub const TOOLCHAINS: &[Toolchain] = &[
    Toolchain {
        locks: "pnpm-lock.yaml",
        install: Some("pnpm install --frozen-lockfile"),
        installs_into: Some(NODE_MODULES),
        manifests: "pnpm-workspace.yaml patches/*",
        ..caching(
            "pnpm",
            "$XDG_DATA_HOME/pnpm/store ~/Library/pnpm/store $PNPM_HOME/store $XDG_CACHE_HOME/pnpm",
        )
    },
    Toolchain {
        locks: "package-lock.json npm-shrinkwrap.json",
        install: Some("npm ci"),
        installs_into: Some(NODE_MODULES),
        manifests: "package.json .npmrc",
        ..caching("npm", "~/.npm $npm_config_cache $NPM_CONFIG_CACHE $XDG_CACHE_HOME/node-gyp")
    },
    Toolchain {
        locks: "yarn.lock",
        install: Some("yarn install --frozen-lockfile"),
        installs_into: Some(NODE_MODULES),
        ..caching("yarn", "$XDG_CACHE_HOME/yarn ~/.yarn/berry $YARN_CACHE_FOLDER")
    },
    Toolchain {
        locks: "uv.lock",
        install: Some("uv sync --frozen"),
        installs_into: Some(".venv"),
        ..caching("uv", "$XDG_CACHE_HOME/uv $UV_CACHE_DIR")
    },
    Toolchain {
        locks: "bun.lock",
        install: Some("bun install"),
        ..caching("bun", "~/.bun/install/cache")
    },
    Toolchain {
        locks: "Cargo.lock",
        cache_locks: "$CARGO_HOME/.package-cache $CARGO_HOME/.package-cache-mutate",
        ..caching("cargo", "$CARGO_HOME/registry $CARGO_HOME/git")
    },
    Toolchain {
        locks: "composer.lock",
        install: Some("composer install"),
        manifests: "composer.json",
        ..caching("composer", "$XDG_CACHE_HOME/composer")
    },
    Toolchain {
        locks: "Gemfile.lock",
        install: Some("bundle install"),
        manifests: "Gemfile",
        ..caching("bundle", "")
    },
    Toolchain {
        locks: "go.sum",
        ..caching("go", "$GOPATH/pkg $GOMODCACHE $XDG_CACHE_HOME/go-build $GOCACHE")
    },
    Toolchain {
        locks: "poetry.lock",
        install: Some("poetry install"),
        ..caching("poetry", "$XDG_CACHE_HOME/pypoetry")
    },
    Toolchain {
        locks: "requirements.txt",
        install: Some("pip install -r requirements.txt"),
        manifests: "*constraints*.txt *requirements*.in *requirements*.txt requirements/* \
            Pipfile environment.yml pyproject.toml setup.cfg setup.py",
        ..caching("python3", "$XDG_CACHE_HOME/pip $PIP_CACHE_DIR")
    },
    caching("ccache", "$XDG_CACHE_HOME/ccache $CCACHE_DIR"),
    caching("corepack", "$XDG_CACHE_HOME/node/corepack"),
    caching("deno", "$XDG_CACHE_HOME/deno"),
    caching(
        "gradle",
        "$GRADLE_USER_HOME/caches $GRADLE_USER_HOME/wrapper $GRADLE_USER_HOME/daemon \
         $GRADLE_USER_HOME/native $GRADLE_USER_HOME/.tmp",
    ),
    caching("mvn", "~/.m2/repository"),
    caching("playwright", "$XDG_CACHE_HOME/ms-playwright"),
    caching("pre-commit", "$XDG_CACHE_HOME/pre-commit"),
];

impl Toolchain {
    pub fn locks(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.locks.split_whitespace()
    }
}
