//! The tests that `test` and `[[ ]]` share.

use mirage_runtime::{Follow, Kind, Stat};

use crate::builtins::integer;
use crate::state::{Opt, Run, Shell, possible};
use crate::syntax::Reference;
use crate::variables::Attributes;

/// The result of `-eq` or one of its like. `None` for any other operator.
pub(crate) fn compare_integers(operator: &[u8]) -> Option<fn(&i64, &i64) -> bool> {
    Some(match operator {
        b"-eq" => i64::eq,
        b"-ne" => i64::ne,
        b"-lt" => i64::lt,
        b"-le" => i64::le,
        b"-gt" => i64::gt,
        b"-ge" => i64::ge,
        _ => return None,
    })
}

impl Shell {
    /// A file's metadata. The built-in commands count as files.
    fn examine(&self, path: &[u8], follow: Follow) -> Run<Option<Stat>> {
        if self.installed(path).is_some() {
            return Ok(Some(Stat { mode: 0o555, ..Stat::of(Kind::File) }));
        }
        let stat = possible(self.files.stat(path, follow))?;
        if stat.is_none() && self.leads_to_host_program(path)? {
            return Ok(Some(Stat { mode: 0o555, ..Stat::of(Kind::File) }));
        }
        Ok(stat)
    }

    pub fn test_unary(&mut self, letter: u8, operand: &[u8]) -> Run<bool> {
        match letter {
            b'n' => return Ok(!operand.is_empty()),
            b'z' => return Ok(operand.is_empty()),
            b'o' => return Ok(Opt::named(operand, true).is_some_and(|option| self.has(option))),
            b'v' => return self.is_set(operand),
            b'R' => {
                let variable =
                    str::from_utf8(operand).ok().and_then(|name| self.variables.get(name));
                return Ok(variable
                    .is_some_and(|variable| variable.is_set && variable.has(Attributes::NAMEREF)));
            }
            // A script has no terminal, block device or socket, and files have no time of access.
            b't' | b'b' | b'S' | b'N' => return Ok(false),
            _ => {}
        }
        let follow = if matches!(letter, b'h' | b'L') { Follow::No } else { Follow::Yes };
        let Some(stat) = self.examine(operand, follow)? else { return Ok(false) };
        Ok(match letter {
            b'c' => stat.kind == Kind::Device,
            b'd' => stat.is_dir(),
            b'f' => stat.is_file(),
            b'h' | b'L' => stat.kind == Kind::Symlink,
            b'p' => stat.kind == Kind::Pipe,
            b's' => stat.is_dir() || stat.size != Some(0),
            b'u' => stat.mode & 0o4000 != 0,
            b'g' => stat.mode & 0o2000 != 0,
            b'k' => stat.mode & 0o1000 != 0,
            b'w' => self.may_write(operand)?,
            b'x' => stat.is_dir() || stat.mode & 0o111 != 0,
            // The user is root, who owns every file and may read it whatever its mode.
            _ => true,
        })
    }

    fn is_set(&mut self, name: &[u8]) -> Run<bool> {
        let target = match self.reference(name) {
            Some(Reference::Variable(name)) => self.target(&name, None),
            Some(Reference::Element(name, subscript)) => self.target(&name, Some(&subscript)),
            Some(Reference::Elements { name: array, .. }) => match self.lookup(&array) {
                Some(array) if !array.is_associative() => return Ok(array.len() > 0),
                None => return Ok(false),
                Some(_) => self.named_target(name),
            },
            Some(Reference::Positional(number)) => return Ok(number <= self.args.len()),
            _ => return Ok(false),
        };
        match target {
            Ok(target) => Ok(self.value_of(&target).is_some()),
            Err(flow) => flow.into_status().map(|_| false),
        }
    }

    /// Any test of two operands that are not numbers or patterns.
    pub fn test_binary(&self, left: &[u8], operator: &[u8], right: &[u8]) -> Run<bool> {
        let changed = |path| Run::Ok(self.examine(path, Follow::Yes)?.map(|stat| stat.modified));
        Ok(match operator {
            b"<" => left < right,
            b">" => left > right,
            b"!=" => left != right,
            b"-nt" => changed(left)? > changed(right)?,
            b"-ot" => changed(left)? < changed(right)?,
            b"-ef" => self.is_same_file(left, right)?,
            _ => left == right,
        })
    }

    fn is_same_file(&self, left: &[u8], right: &[u8]) -> Run<bool> {
        let left = possible(self.files.resolve(left, Follow::Yes))?;
        let right = possible(self.files.resolve(right, Follow::Yes))?;
        let (Some(left), Some(right)) = (left, right) else { return Ok(false) };
        Ok(left.path == right.path || (left.stat.id == right.stat.id && left.stat.id != 0))
    }

    /// An operand that must be a number.
    pub fn test_integer(&self, text: &[u8]) -> Run<i64> {
        integer(text).ok_or_else(|| {
            self.refuse(2, format_args!("{}: integer expression expected", bstr::BStr::new(text)))
        })
    }
}
