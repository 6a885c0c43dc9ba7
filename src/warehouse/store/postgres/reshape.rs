//! Gives a table the columns of a draft. It stays the same table, so its grants, owner, policies, triggers and
//! publications stay too.
//!
//! PostgreSQL adds columns only at the end. So a column that has to move, or change its type, is made anew, and what
//! users had put on the old one is put on the new.

use super::super::{Cell, Session};
use crate::error::{Result, bail};

const COLUMNS: &str = "SELECT attnum::bigint, quote_ident(attname), format_type(atttypid, atttypmod) || \
        COALESCE(' COLLATE ' || c.collnamespace::regnamespace || '.' || quote_ident(c.collname), '') \
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid \
    LEFT JOIN pg_collation c ON c.oid = attcollation AND c.oid <> t.typcollation \
    WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum";

/// Statements that give a new column what the column `$2` of the table `$1` has.
const PROPERTIES: &str = "WITH a AS (SELECT attrelid::regclass AS t, * FROM pg_attribute \
        WHERE attrelid = $1::text::regclass AND attnum = $2::bigint) \
    SELECT format('GRANT %s (%I) ON %s TO %s %s', privilege_type, attname, t, \
        COALESCE(NULLIF(grantee, 0)::regrole::text, 'PUBLIC'), CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END) \
        FROM a, aclexplode(attacl) \
    UNION ALL SELECT format('COMMENT ON COLUMN %s.%I IS %L', t, attname, col_description(t, attnum)) FROM a \
    UNION ALL SELECT format('SECURITY LABEL FOR %I ON COLUMN %s.%I IS %L', provider, t, attname, label) \
        FROM a JOIN pg_seclabel ON classoid = 'pg_class'::regclass AND objoid = t AND objsubid = attnum \
    UNION ALL SELECT format('ALTER TABLE %s ALTER %I SET NOT NULL', t, attname) FROM a WHERE attnotnull";

/// A statement that gives back its comment to the object `$1` of the catalog `$2`.
const COMMENT: &str = "SELECT format('COMMENT ON %s %s IS %L', regexp_replace(type, '^table | object$', ''), identity, description) \
    FROM pg_description, pg_identify_object(classoid, objoid, 0) WHERE objoid = $1::bigint AND classoid = $2::text::regclass";

/// A kind of object that can depend on a column.
struct Kind {
    catalog: &'static str,
    /// Whether it means nothing once its column is gone. Without any other, a user would lose a guard or a query.
    goes_with_column: bool,
    /// For the object `$1`: a statement that takes it off the old columns, then those that put it back once they are gone.
    statements: &'static str,
}

const KINDS: [Kind; 8] = [
    Kind {
        catalog: "pg_class",
        goes_with_column: true,
        statements: "SELECT NULL, pg_get_indexdef(indexrelid), CASE WHEN indisreplident THEN \
            format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', indrelid::regclass, relname) END \
            FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indexrelid = $1::bigint",
    },
    Kind {
        catalog: "pg_constraint",
        goes_with_column: true,
        statements: "SELECT NULL, CASE WHEN contype <> 'n' THEN \
            format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid)) END \
            FROM pg_constraint WHERE oid = $1::bigint",
    },
    Kind {
        catalog: "pg_attrdef",
        goes_with_column: true,
        statements: "SELECT NULL, format('ALTER TABLE %s ALTER %I SET DEFAULT %s', adrelid::regclass, attname, pg_get_expr(adbin, adrelid)) \
            FROM pg_attrdef d JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum WHERE d.oid = $1::bigint",
    },
    Kind {
        catalog: "pg_statistic_ext",
        goes_with_column: true,
        statements: "SELECT NULL, pg_get_statisticsobjdef($1::bigint)",
    },
    Kind {
        catalog: "pg_trigger",
        goes_with_column: false,
        statements: "SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass), pg_get_triggerdef(oid), \
            format('ALTER TABLE %s %s TRIGGER %I', tgrelid::regclass, CASE tgenabled WHEN 'D' THEN 'DISABLE' \
                WHEN 'R' THEN 'ENABLE REPLICA' WHEN 'A' THEN 'ENABLE ALWAYS' ELSE 'ENABLE' END, tgname) \
            FROM pg_trigger WHERE oid = $1::bigint",
    },
    Kind {
        catalog: "pg_policy",
        goes_with_column: false,
        statements: "SELECT format('ALTER POLICY %I ON %s %s %s', polname, polrelid::regclass, \
            'USING (' || pg_get_expr(polqual, polrelid) || ')', 'WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')') \
            FROM pg_policy WHERE oid = $1::bigint",
    },
    Kind {
        catalog: "pg_rewrite",
        goes_with_column: false,
        statements: "SELECT format('CREATE OR REPLACE VIEW %s %s AS %s', ev_class::regclass, \
            'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(ev_class)) \
            FROM pg_rewrite r JOIN pg_class c ON c.oid = ev_class WHERE r.oid = $1::bigint AND relkind = 'v' AND ev_type = '1'",
    },
    Kind {
        catalog: "pg_publication_rel",
        goes_with_column: false,
        statements: "SELECT format('ALTER PUBLICATION %I DROP TABLE %s', pubname, prrelid::regclass), \
            format('ALTER PUBLICATION %I ADD TABLE %s %s %s', pubname, prrelid::regclass, \
                (SELECT '(' || string_agg(quote_ident(attname), ', ') || ')' FROM pg_attribute \
                    WHERE attrelid = prrelid AND attnum = ANY (prattrs)), 'WHERE (' || pg_get_expr(prqual, prrelid) || ')') \
            FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE r.oid = $1::bigint",
    },
];

struct Column {
    number: i64,
    /// Quoted.
    name: String,
    type_name: String,
}

/// A statement, and the user's object that it is for.
struct Step {
    sql: String,
    object: String,
}

/// What carries users' objects over to the new columns.
#[derive(Default)]
struct Transfer {
    /// While both the old and the new columns exist.
    detach: Vec<Step>,
    /// Once the old ones are gone.
    attach: Vec<Step>,
    /// The objects that go with a column which the view no longer has.
    lost: Vec<String>,
}

fn columns(session: &mut Session, table: &str) -> Result<Vec<Column>> {
    let column = |row: &Vec<Cell>| Column {
        number: row[0].integer().unwrap_or(0),
        name: row[1].text().into(),
        type_name: row[2].text().into(),
    };
    Ok(session.run(COLUMNS, &[table.into()])?.iter().map(column).collect())
}

fn steps(statements: &[Cell], object: &str) -> Vec<Step> {
    let statements = statements.iter().map(Cell::text).filter(|sql| !sql.is_empty());
    statements.map(|sql| Step { sql: sql.into(), object: object.into() }).collect()
}

fn run(session: &mut Session, steps: &[Step]) -> Result<()> {
    steps.iter().try_for_each(|Step { sql, object }| {
        session.execute(sql, &[]).map_err(|error| error.about(format!("your {object} does not fit its new columns")))
    })
}

/// Of the columns that are `leaving`, those whose names are among the `new` ones come back.
fn plan_transfer(session: &mut Session, table: &str, leaving: &[&Column], new: &[Column]) -> Result<Transfer> {
    let (returning, gone): (Vec<&Column>, Vec<&Column>) =
        leaving.iter().partition(|old| new.iter().any(|new| new.name == old.name));
    let mut transfer = Transfer::default();
    for column in returning {
        let statements = session.run(PROPERTIES, &[table.into(), column.number.into()])?.concat();
        transfer.attach.extend(steps(&statements, &format!("setting of the column {}", column.name)));
    }
    let [leaving, gone] = [leaving, &gone].map(|columns| Vec::from_iter(columns.iter().map(|column| column.number)));
    let dependents = format!(
        "SELECT objid::bigint, classid::regclass::text, regexp_replace(pg_describe_object(classid, objid, 0), '^rule _RETURN on ', ''), \
         count(*) FILTER (WHERE refobjsubid = ANY (ARRAY{gone:?}::int[])) FROM pg_depend \
         WHERE refclassid = 'pg_class'::regclass AND refobjid = $1::text::regclass AND refobjsubid = ANY (ARRAY{leaving:?}::int[]) \
         GROUP BY objid, classid ORDER BY objid"
    );
    for dependent in session.run(&dependents, &[table.into()])? {
        let (object, has_lost_column) = (dependent[2].text(), dependent[3].integer() > Some(0));
        let statements = match KINDS.iter().find(|kind| kind.catalog == dependent[1].text()) {
            Some(kind) if has_lost_column && kind.goes_with_column => {
                transfer.lost.push(object.into());
                continue;
            }
            _ if has_lost_column => {
                bail!("your {object} uses a column that the view no longer has; change or drop that first")
            }
            Some(kind) => session.run(kind.statements, &dependent[..1])?.concat(),
            None => Vec::new(),
        };
        let Some((detach, attach)) = statements.split_at_checked(1) else {
            bail!(
                "your {object} uses a column that moves or changes its type; drop that first, or only add columns at the end"
            )
        };
        transfer.detach.extend(steps(detach, object));
        transfer.attach.extend(steps(attach, object));
        transfer.attach.extend(steps(&session.run(COMMENT, &dependent[..2])?.concat(), object));
    }
    Ok(transfer)
}

/// See [`Dialect::replace`](super::Dialect::replace).
pub fn replace(session: &mut Session, name: &str, draft: &str) -> Result<Vec<String>> {
    let (table, draft) = (session.path(name), session.path(draft));
    if session.exists(name)? {
        session.execute(&format!("DELETE FROM {table}"), &[])?;
    } else {
        session.execute(&format!("CREATE TABLE {table} ()"), &[])?;
        identify_rows(session, name)?;
    }
    let (old, new) = (columns(session, &table)?, columns(session, &draft)?);
    let mut added = new.iter().peekable();
    let is_leaving =
        |old: &&Column| added.next_if(|new| (&new.name, &new.type_name) == (&old.name, &old.type_name)).is_none();
    let leaving: Vec<&Column> = old.iter().filter(is_leaving).collect();
    let transfer = plan_transfer(session, &table, &leaving, &new)?;

    let alter = |session: &mut Session, change: String| session.execute(&format!("ALTER TABLE {table} {change}"), &[]);
    leaving.iter().try_for_each(|old| alter(session, format!("RENAME {} TO docjoin_old_{}", old.name, old.number)))?;
    added.try_for_each(|new| alter(session, format!("ADD {} {}", new.name, new.type_name)))?;
    run(session, &transfer.detach)?;
    leaving.iter().try_for_each(|old| alter(session, format!("DROP docjoin_old_{}", old.number)))?;
    run(session, &transfer.attach)?;
    // A user's key may have gone with its column.
    identify_rows(session, name).map(|()| transfer.lost)
}

/// Logical replication needs to tell a deleted row. Two rows may be alike, and a column for a key would show in
/// `SELECT *`, so a table with no key is identified by all of its columns.
pub fn identify_rows(session: &mut Session, name: &str) -> Result<()> {
    let lacks_identity = "SELECT 1 FROM pg_class c WHERE oid = to_regclass($1::text) AND relreplident <> 'f' \
        AND pg_has_role(relowner, 'USAGE') AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid \
        AND (indisreplident OR indisprimary AND relreplident = 'd'))";
    let table = session.path(name);
    if session.run(lacks_identity, &[table.as_str().into()])?.is_empty() {
        return Ok(());
    }
    session.execute(&format!("ALTER TABLE {table} REPLICA IDENTITY FULL"), &[])
}
