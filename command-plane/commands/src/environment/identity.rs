//! `whoami`, `id` and `groups`. A workspace has one user, who owns every file.

use mirage_format::quote_value;
use mirage_runtime::user::{self, NAME};
use mirage_runtime::{Command, Context, Cost, Error, Result, flags};

const ONE_USER: &[&str] = &["The only user is `root`, whoever runs Mirage."];

flags!(pub(super) NoFlags {});

flags!(Opt {
    User: "-u, --user" => "print only the user",
    Group: "-g, --group" => "print only the group",
    Groups: "-G, --groups" => "print all groups",
    Name: "-n, --name" => "print names, not numbers",
    Real: "-r, --real" => "print the real ID, which is also the effective one",
    Zero: "-z, --zero" => "end with NUL",
});

pub(super) static WHOAMI: Command = Command {
    cost: Cost::Cheap,
    differences: ONE_USER,
    ..Command::new("whoami", "Print the user's name.", "", |cx| print_fact(cx, NAME))
};

pub(super) static GROUPS: Command = Command {
    cost: Cost::Cheap,
    differences: ONE_USER,
    ..Command::new("groups", "Print the user's groups.", "[USER]...", groups)
};

pub(super) static ID: Command = Command {
    cost: Cost::Cheap,
    flags: Opt::FLAGS,
    differences: ONE_USER,
    ..Command::new("id", "Print the user and the groups.", "[OPTION]... [USER]...", id)
};

/// Refuses the first of `operands`, if there is one.
pub(super) fn refuse_extra(operands: &[&[u8]]) -> Result<()> {
    match operands.first() {
        Some(extra) => Err(Error::fatal(format!("extra operand {}", quote_value(extra)))),
        None => Ok(()),
    }
}

/// Whether a name or a number is that of the one user.
pub(super) fn is_the_user(name: &[u8]) -> bool {
    name == NAME.as_bytes() || name == user::ID.to_string().as_bytes()
}

/// All of a command that takes no arguments and prints one line.
pub(super) fn print_fact(cx: &mut Context<'_>, fact: &str) -> Result<u8> {
    refuse_extra(&cx.parse::<NoFlags>()?.operands())?;
    writeln!(cx.stdout, "{fact}")?;
    Ok(0)
}

fn print_for_each(cx: &mut Context<'_>, users: &[&[u8]], line: &str, end: u8) -> Result<u8> {
    if users.is_empty() {
        cx.stdout.line(line.as_bytes(), end)?;
    }
    for user in users {
        if is_the_user(user) {
            cx.stdout.line(line.as_bytes(), end)?;
        } else {
            cx.fail(format_args!("{}: no such user", quote_value(user)))?;
        }
    }
    Ok(cx.status())
}

fn groups(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<NoFlags>()?;
    let line = if args.all.is_empty() { NAME.to_owned() } else { format!("{NAME} : {NAME}") };
    print_for_each(cx, &args.operands(), &line, b'\n')
}

fn id(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let choices = [Opt::User, Opt::Group, Opt::Groups].into_iter().filter(|&only| args.has(only));
    let number = user::ID.to_string();
    let line = match choices.count() {
        0 if args.has(Opt::Name) || args.has(Opt::Real) => {
            return Err(Error::fatal("cannot print only names or real IDs in default format"));
        }
        0 if args.has(Opt::Zero) => {
            return Err(Error::fatal("option --zero not permitted in default format"));
        }
        0 => &format!("uid={number}({NAME}) gid={number}({NAME}) groups={number}({NAME})"),
        1 if args.has(Opt::Name) => NAME,
        1 => &number,
        _ => return Err(Error::fatal("cannot print \"only\" of more than one choice")),
    };
    print_for_each(cx, &args.operands(), line, if args.has(Opt::Zero) { 0 } else { b'\n' })
}
