//! The names under which the compressors run, and their flags.

use mirage_compression::Codec::{Bzip2, Gzip, Xz, Zstd};
use mirage_runtime::{Command, Context, Result};

use super::job::run;
use super::settings::Task;

mirage_runtime::flags!(pub(super) Opt {
    Stdout: "-c, --stdout, --to-stdout" => "write to standard output, and keep the files",
    Decompress: "-d, --decompress, --uncompress" => "decompress",
    Compress: "-z, --compress" => "compress",
    Test: "-t, --test" => "check compressed files",
    List: "-l, --list" => "show compressed and original sizes",
    Force: "-f, --force" => "replace files; with -dc, pass on what is not compressed",
    Keep: "-k, --keep" => "keep the original files, as zstd does by default",
    Remove: "--rm" => "remove them, as the others do by default",
    Output: "-o FILE" => "write to FILE, and keep the original",
    Suffix: "-S, --suffix=SUFFIX" => "use SUFFIX for compressed files",
    Recursive: "-r, --recursive" => "work on the files in directories",
    NoName: "-n, --no-name" => "gzip: do not store the name and time",
    Name: "-N, --name" => "gzip: restore the stored name and time",
    Level: "-NUM" => "the level, from 1 (fast) to 9 (small), or to 19 for zstd",
    Fast: "--fast" => "the same as -1",
    Best: "--best" => "the same as -9",
    Threads: "-T, --threads=N" => "the most threads to use; one is used",
    Hint: "-e, --extreme, --ultra, --rsyncable, --no-progress" => "no effect",
    Quiet: "-q, --quiet" => "print no warnings",
    Verbose: "-v, --verbose" => "say how much each file shrinks",
});

const fn command(
    name: &'static str,
    summary: &'static str,
    run: fn(&mut Context<'_>) -> Result<u8>,
) -> Command {
    let differences = &[
        "The compressed bytes are valid, but may not be those that the original tool writes.",
        "-l and -v print in gzip's form for every format.",
    ];
    Command {
        flags: Opt::FLAGS,
        differences,
        ..Command::new(name, summary, "[OPTION]... [FILE]...", run)
    }
}

pub(crate) static GZIP: Command =
    command("gzip", "Compress files to .gz.", |ctx| run(ctx, Gzip, Task::Compress));
pub(crate) static GUNZIP: Command =
    command("gunzip", "Decompress .gz files.", |ctx| run(ctx, Gzip, Task::Decompress));
pub(crate) static ZCAT: Command =
    command("zcat", "Print .gz files.", |ctx| run(ctx, Gzip, Task::Print));
pub(crate) static BZIP2: Command =
    command("bzip2", "Compress files to .bz2.", |ctx| run(ctx, Bzip2, Task::Compress));
pub(crate) static BUNZIP2: Command =
    command("bunzip2", "Decompress .bz2 files.", |ctx| run(ctx, Bzip2, Task::Decompress));
pub(crate) static BZCAT: Command =
    command("bzcat", "Print .bz2 files.", |ctx| run(ctx, Bzip2, Task::Print));
pub(crate) static XZ: Command =
    command("xz", "Compress files to .xz.", |ctx| run(ctx, Xz, Task::Compress));
pub(crate) static UNXZ: Command =
    command("unxz", "Decompress .xz files.", |ctx| run(ctx, Xz, Task::Decompress));
pub(crate) static XZCAT: Command =
    command("xzcat", "Print .xz files.", |ctx| run(ctx, Xz, Task::Print));
pub(crate) static ZSTD: Command =
    command("zstd", "Compress files to .zst.", |ctx| run(ctx, Zstd, Task::Compress));
pub(crate) static UNZSTD: Command =
    command("unzstd", "Decompress .zst files.", |ctx| run(ctx, Zstd, Task::Decompress));
pub(crate) static ZSTDCAT: Command =
    command("zstdcat", "Print .zst files.", |ctx| run(ctx, Zstd, Task::Print));
