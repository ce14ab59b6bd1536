//! The flags and the definitions.

use mirage_runtime::{Command, flags};

use super::session::{jq, yq};

flags!(pub(super) Opt {
    NullInput: "-n, --null-input" => "run once, on null",
    RawInput: "-R, --raw-input" => "read each line as a string",
    Slurp: "-s, --slurp" => "read all inputs into one array, or one string with -R",
    Compact: "-c, --compact-output" => "write each output on one line",
    Raw: "-r, --raw-output" => "write strings without quotes",
    RawNull: "--raw-output0" => "as -r, with NUL after each output",
    Join: "-j, --join-output" => "as -r, with nothing after each output",
    Ascii: "-a, --ascii-output" => "escape all that is not ASCII",
    SortKeys: "-S, --sort-keys" => "sort the keys of objects",
    Colour: "-C, --color-output" => "colour the output",
    Monochrome: "-M, --monochrome-output" => "do not colour the output",
    Tab: "--tab" => "indent with tabs",
    Indent: "--indent N" => "indent with N spaces, at most 7",
    Unbuffered: "--unbuffered" => "flush after each output",
    Stream: "--stream" => "read each leaf as [path, leaf]",
    StreamErrors: "--stream-errors" => "as --stream, and read a parse error as [message, path]",
    Sequence: "--seq" => "read and write application/json-seq",
    FromFile: "-f, --from-file" => "take FILTER as the name of a file that holds it",
    Library: "-L, --library-path=DIR" => "look for modules in DIR",
    Arg: "--arg NAME VALUE" => "set $NAME to a string",
    ArgJson: "--argjson NAME JSON" => "set $NAME to a JSON value",
    SlurpFile: "--slurpfile NAME FILE" => "set $NAME to an array of the values in FILE",
    RawFile: "--rawfile NAME FILE" => "set $NAME to the text of FILE",
    Args: "--args" => "take the later operands as strings for $ARGS.positional",
    JsonArgs: "--jsonargs" => "take the later operands as JSON for $ARGS.positional",
    ExitStatus: "-e, --exit-status" => "exit with 1 if the last output is false or null, and 4 if there is none",
    Binary: "-b, --binary" => "no effect, as on Linux",
    Version: "-V, --version" => "print the version of the language",
    Help: "-h" => "print this help",
    Yaml: "-y, --yaml-output, --yml-output" => "yq only: write YAML",
    InPlace: "-i, --in-place" => "yq only: write the outputs back to each file, as YAML",
});

const USAGE: &str = "[OPTION]... [FILTER] [FILE]...";

/// The commands that this crate defines.
pub static COMMANDS: &[&Command] = &[
    &Command {
        flags: Opt::FLAGS,
        failure: 2,
        differences: &[
            "The regex flag `l`, `--build-configuration` and `$JQ_BUILD_CONFIGURATION` are refused.",
            "Only the first compile error is reported, and syntax errors and regex errors have other words.",
            "With `--seq`, parse errors go to standard error even under `--stream-errors`.",
            "The file `~/.jq` is read only if the program does not compile without it, so it cannot replace a builtin.",
            "An empty match never falls inside a character, and the last digit of a rare mathematical function may differ.",
            "Years run from -9999 to 9999.",
        ],
        ..Command::new("jq", "Transform JSON with a filter.", USAGE, jq)
    },
    &Command {
        flags: Opt::FLAGS,
        failure: 2,
        differences: &[
            "It follows the yq that wraps jq: the output is JSON unless `-y` is given.",
            "Comments, anchors, tags and styles are not kept, and long lines are not folded.",
            "`-i` refuses a file that would lose a comment, an anchor or a tag, or in which a value such as `01234` or `yes`, or a key such as `200`, would change.",
            "A lone scalar is not followed by `...`, and `-i` implies `-y`.",
        ],
        ..Command::new("yq", "Transform YAML with a jq filter.", USAGE, yq)
    },
];
