//! Has a user's trigger undo only the statement that it objects to.
//!
//! `ROLLBACK` would undo the whole update, and `FAIL` would keep the row. So while rows are offered, this connection
//! runs temporary copies of the triggers, which say `ABORT` instead. The user's own are not changed.

use super::{Connection, failed};
use crate::error::Result;
use crate::warehouse::store::{Driver, quoted};
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER;
use sqlparser::dialect::SQLiteDialect;
use sqlparser::tokenizer::{Location, Token, Tokenizer};

fn with_abort(sql: &str) -> String {
    let mut tokens = Tokenizer::new(&SQLiteDialect {}, sql).tokenize_with_location().unwrap_or_default();
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let offset = |Location { line, column }| {
        let start: usize = sql.split_inclusive('\n').take(line as usize - 1).map(str::len).sum();
        start + sql[start..].chars().take(column as usize - 1).map(char::len_utf8).sum::<usize>()
    };
    let mut changed = sql.to_string();
    for run in tokens.windows(3).rev() {
        let words = [0, 1, 2].map(|at| run[at].token.to_string().to_ascii_uppercase());
        if let ["RAISE", "(", "ROLLBACK" | "FAIL"] | ["INSERT" | "UPDATE", "OR", "ROLLBACK" | "FAIL"] =
            words.each_ref().map(String::as_str)
        {
            changed.replace_range(offset(run[2].span.start)..offset(run[2].span.end), "ABORT");
        }
    }
    changed
}

impl Connection {
    /// It is called within a transaction. SQLite turns off all of a file's triggers or none, so all are copied.
    pub(super) fn copy_triggers(&mut self) -> Result<()> {
        let triggers = self.run("SELECT sql FROM main.sqlite_master WHERE type = 'trigger'", &[])?.concat();
        let copies: Vec<String> = triggers.iter().map(|sql| with_abort(sql.text())).collect();
        if triggers.iter().zip(&copies).all(|(sql, copy)| sql.text() == copy) {
            return Ok(());
        }
        for copy in copies {
            // SQLite stores each with these first words.
            self.run(&copy.replacen("CREATE TRIGGER", "CREATE TEMP TRIGGER", 1), &[])?;
        }
        self.file.set_db_config(SQLITE_DBCONFIG_ENABLE_TRIGGER, false).map(drop).map_err(failed)
    }

    pub(super) fn drop_copies(&mut self) -> Result<()> {
        if self.file.db_config(SQLITE_DBCONFIG_ENABLE_TRIGGER).map_err(failed)? {
            return Ok(());
        }
        self.file.set_db_config(SQLITE_DBCONFIG_ENABLE_TRIGGER, true).map_err(failed)?;
        let copies = self.run("SELECT name FROM temp.sqlite_master WHERE type = 'trigger'", &[])?.concat();
        copies
            .iter()
            .try_for_each(|name| self.run(&format!("DROP TRIGGER temp.{}", quoted(name.text())), &[]).map(drop))
    }
}

#[cfg(test)]
mod tests {
    use super::with_abort;

    #[test]
    fn only_the_keywords_change() {
        let sql = "SELECT 'é RAISE(FAIL', 0x1F, a OR fail; -- RAISE(ROLLBACK\r\n\
            SELECT 'é', raise ( /* */ rollback, 'x'), RAISE(IGNORE); INSERT OR Fail INTO [OR] VALUES (1)";
        assert_eq!(with_abort(sql), sql.replace("rollback", "ABORT").replace("Fail", "ABORT"));
    }
}
