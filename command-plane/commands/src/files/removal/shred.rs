//! `shred`.

use mirage_format::{parse_size, quote_if_needed, quote_value};
use mirage_runtime::{
    Args, Attributes, CHUNK, Command, Context, Errno, Error, Follow, OpenMode, Result,
};

use crate::files::metadata::{self, BLOCK};
use crate::files::report::{Doing, for_each_operand, number, refuse};
use crate::text::values::choice;

mirage_runtime::flags!(Opt {
    Force: "-f, --force" => "no effect, since modes do not stop a script from writing",
    Passes: "-n, --iterations=N" => "overwrite N times instead of 3",
    Size: "-s, --size=N" => "overwrite this many bytes",
    Remove: "-u; --remove[=HOW]" => "remove the file afterwards",
    Verbose: "-v, --verbose" => "say what is done",
    Exact: "-x, --exact" => "do not round the size up to a whole block",
    Zero: "-z, --zero" => "end with a pass of zeros",
});

pub(crate) static SHRED: Command = Command {
    flags: Opt::FLAGS,
    differences: &[
        "It does not destroy data: undo and the source's history still have the old bytes.",
        "It takes only regular files, every pass but that of -z is random, and -u does not rename the file first.",
    ],
    ..Command::new("shred", "Overwrite files with random bytes.", "[OPTION]... FILE...", run)
};

#[derive(Clone, Copy)]
enum Pattern {
    Random,
    Zeros,
}

struct Shredder {
    random_passes: u32,
    ends_with_zeros: bool,
    size: Option<u64>,
    exact: bool,
    removes: bool,
    verbose: bool,
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let shredder = Shredder::new(&args)?;
    for_each_operand(ctx, &args.operands(), |ctx, name| shredder.shred(ctx, name))
}

impl Shredder {
    fn new(args: &Args<Opt>) -> Result<Self> {
        let random_passes = match args.value(Opt::Passes) {
            Some(word) => number("invalid number of passes:", word)?,
            None => 3,
        };
        let mut size = None;
        if let Some(word) = args.value(Opt::Size) {
            let invalid = |_| Error::fatal(format!("invalid file size: {}", quote_value(word)));
            size = Some(parse_size(word).map_err(invalid)?);
        }
        if let Some(word) = args.value(Opt::Remove) {
            choice("--remove", word, &[("unlink", ()), ("wipe", ()), ("wipesync", ())])?;
        }
        Ok(Self {
            random_passes,
            ends_with_zeros: args.has(Opt::Zero),
            size,
            exact: args.has(Opt::Exact),
            removes: args.has(Opt::Remove),
            verbose: args.has(Opt::Verbose),
        })
    }

    fn shred(&self, ctx: &mut Context<'_>, name: &[u8]) -> Result<()> {
        let shown = quote_if_needed(name);
        let opening = || format!("{shown}: failed to open for writing");
        let stat = ctx.files.stat(name, Follow::Yes).doing(opening)?;
        if stat.is_dir() {
            return Err(Errno::IsADirectory.into()).doing(opening);
        }
        if !stat.is_file() {
            return refuse(format!("{shown}: invalid file type"));
        }
        let size = match self.size {
            Some(size) => size,
            None if self.exact => metadata::size(&stat),
            None => metadata::size(&stat).div_ceil(BLOCK).saturating_mul(BLOCK),
        };
        let random_passes = u64::from(self.random_passes);
        let passes = if size == 0 { 0 } else { random_passes + u64::from(self.ends_with_zeros) };
        for pass in 1..=passes {
            let (pattern, label) = if pass <= random_passes {
                (Pattern::Random, "random")
            } else {
                (Pattern::Zeros, "000000")
            };
            self.say(ctx, format!("{shown}: pass {pass}/{passes} ({label})..."))?;
            overwrite(ctx, name, size, pattern)
                .doing(|| format!("{shown}: failed to overwrite"))?;
        }
        if self.removes {
            // The file lives on if it has other names, or if `name` is a link to it.
            let empty = Attributes { size: Some(0), ..Attributes::default() };
            let emptied = ctx.files.set_attributes(name, Follow::Yes, empty);
            emptied.doing(|| format!("{shown}: error truncating"))?;
            self.say(ctx, format!("{shown}: removing"))?;
            ctx.files.remove(name, false).doing(|| format!("{shown}: failed to remove"))?;
            self.say(ctx, format!("{shown}: removed"))?;
        }
        Ok(())
    }

    fn say(&self, ctx: &mut Context<'_>, message: String) -> Result<()> {
        if self.verbose { ctx.warn(message) } else { Ok(()) }
    }
}

/// Writes over the first `size` bytes in place, so that every name of the file shows the change.
fn overwrite(ctx: &Context<'_>, name: &[u8], size: u64, pattern: Pattern) -> Result<()> {
    let file = ctx.files.open(name, OpenMode::At(0))?;
    let mut left = size;
    while left > 0 {
        ctx.budget.check()?;
        let mut chunk = vec![0; left.min(CHUNK as u64) as usize];
        if let Pattern::Random = pattern {
            fastrand::fill(&mut chunk);
        }
        left -= chunk.len() as u64;
        file.write(chunk)?;
    }
    file.close()
}
