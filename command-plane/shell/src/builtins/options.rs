//! `set` and `shopt`.

use std::sync::Arc;

use super::arguments::{Args, terminated};
use crate::state::{Flow, Opt, Run, Shell};

impl Shell {
    pub fn option_named(&self, name: &[u8], of_set: bool) -> Run<Opt> {
        let problem = if of_set { "invalid option name" } else { "invalid shell option name" };
        Opt::named(name, of_set).ok_or_else(|| self.reject(name, problem))
    }

    pub fn option_lettered(&self, letter: u8) -> Run<Opt> {
        Opt::lettered(letter)
            .ok_or_else(|| self.misuse(format_args!("-{}: invalid option", letter.escape_ascii())))
    }

    /// An option's state, in a table or as the command that sets it.
    fn option_line(&self, option: Opt, of_set: bool, as_command: bool) -> String {
        let name = option.name();
        let on = self.has(option);
        match (as_command, of_set) {
            (false, _) => format!("{name:<15}\t{}", if on { "on" } else { "off" }),
            (true, true) => format!("set {}o {name}", if on { '-' } else { '+' }),
            (true, false) => format!("shopt -{} {name}", if on { 's' } else { 'u' }),
        }
    }
}

pub(super) fn set(shell: &mut Shell, mut args: Args<'_>) -> Run<u8> {
    if args.is_empty() {
        return shell.print_everything();
    }
    let mut options = shell.options;
    let mut replaces = false;
    while let [flag, rest @ ..] = args
        && let [sign @ (b'-' | b'+'), letters @ ..] = &flag[..]
    {
        let on = *sign == b'-';
        args = rest;
        if let b"-" | b"--" = &flag[..] {
            replaces = letters == b"-";
            if !replaces {
                options.set(Opt::XTRACE, false);
                options.set(Opt::VERBOSE, false);
            }
            break;
        }
        for &letter in letters {
            match args {
                _ if letter != b'o' => options.switch(shell.option_lettered(letter)?, on),
                [name, rest @ ..] if !matches!(name[..], [] | [b'-' | b'+', ..]) => {
                    shell.options = options;
                    options.switch(shell.option_named(name, true).map_err(|_| Flow::Fail(2))?, on);
                    args = rest;
                }
                _ => {
                    shell.options = options;
                    shell.print(terminated(
                        Opt::all(true).map(|option| shell.option_line(option, true, !on)),
                    ))?;
                }
            }
        }
    }
    shell.options = options;
    if replaces || !args.is_empty() {
        shell.args = Arc::new(args.to_vec());
        shell.args_were_set = true;
    }
    Ok(0)
}

pub(super) fn shopt(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, names) = shell.flags(args, "opqsu")?;
    if flags.has(b's') && flags.has(b'u') {
        return Err(shell.refuse(1, "cannot set and unset shell options simultaneously"));
    }
    let of_set = flags.has(b'o');
    let wanted = flags.last_of(b"su").map(|letter| letter == b's');
    let show = |shell: &mut Shell, option| {
        if flags.has(b'q') {
            return Ok(());
        }
        shell.print_line(shell.option_line(option, of_set, flags.has(b'p')).into())
    };
    if names.is_empty() {
        for option in Opt::all(of_set) {
            if wanted.is_none_or(|on| on == shell.has(option)) {
                show(shell, option)?;
            }
        }
    }
    shell.for_each(names, |shell, name| {
        let option = shell.option_named(name, of_set)?;
        match wanted {
            Some(true) if name.starts_with(b"compat") => {
                return Err(shell.reject(name, "not supported"));
            }
            Some(on) => shell.options.switch(option, on),
            None => show(shell, option)?,
        }
        if wanted.is_some() || shell.has(option) { Ok(()) } else { Err(Flow::Fail(1)) }
    })
}
