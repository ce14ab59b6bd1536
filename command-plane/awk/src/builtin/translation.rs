//! `dcgettext`, `dcngettext` and `bindtextdomain`, as they behave in a locale without translations.

use crate::data::Text;
use crate::run::{Machine, Run};
use crate::syntax::{Builtin, Expr};

const DEFAULT_DIRECTORY: &str = "/usr/share/locale";

impl Machine<'_, '_> {
    pub(super) fn translation(&mut self, builtin: Builtin, arguments: &[Expr]) -> Run<Text> {
        let mut values = Vec::new();
        for argument in arguments {
            values.push(self.value(argument)?);
        }
        let wants_plural = builtin == Builtin::Dcngettext && values[2].number().trunc() != 1.0;
        let chosen = values.swap_remove(if wants_plural { 1 } else { 0 });
        let text = chosen.into_text(&self.settings.conversion);
        if builtin == Builtin::Bindtextdomain && text.is_empty() {
            return Ok(DEFAULT_DIRECTORY.into());
        }
        Ok(text)
    }
}
