//! `ringcast completions`

use std::io::{self, Write};

use clap::{Args, CommandFactory, ValueEnum};

#[derive(Debug, Args)]
#[command(after_help = "To install them for one user:\n  \
    ringcast completions bash > ~/.local/share/bash-completion/completions/ringcast\n  \
    ringcast completions zsh > ~/.zfunc/_ringcast    # with ~/.zfunc in $fpath\n  \
    ringcast completions fish > ~/.config/fish/completions/ringcast.fish")]
pub struct Completions {
    /// The shell that will read the script
    shell: Shell,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl Completions {
    pub fn run(self) -> anyhow::Result<()> {
        let shell = match self.shell {
            Shell::Bash => clap_complete::Shell::Bash,
            Shell::Zsh => clap_complete::Shell::Zsh,
            Shell::Fish => clap_complete::Shell::Fish,
        };
        // The generator panics if a write fails, as one to a closed pipe does.
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut super::Cli::command(), "ringcast", &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}
