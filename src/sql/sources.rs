//! What a script reads: the streams and tables that it declares, the queries that it names, and files.

use super::relation::{self, Clock, ClockRole, Column, Flow, Relation};
use super::syntax::{Name, Query, WithOption};
use super::{Declaration, Declared, Planner, refuse, settings};
use crate::connect::Input;
use crate::error::suggestion;
use crate::expr::{Expr, FieldNames, Parsed};
use crate::source::field_names;
use crate::spec::{Edge, Feed, InputOptions, InputSpec};

impl Planner<'_> {
    pub fn declare_source(
        &mut self,
        name: &Name,
        is_table: bool,
        listed: &[(Name, Expr)],
        settings: &[WithOption],
    ) -> Parsed<Declared> {
        let mut input = settings::source(name, settings, &self.script.folder, self.script.given_source(name))?;
        input.options.timezone = input.options.timezone.or(self.spec.zone.clone());
        let sampled = input.clone();
        let fields =
            if self.finds_windows { FieldNames::new(move || field_names(&sampled)) } else { FieldNames::default() };
        let mut columns = vec![Column { fields, ..Column::document() }];
        for (Name { text, at }, cast) in listed {
            if columns.iter().any(|column| column.name.as_ref() == Some(text)) {
                return refuse(*at, format!("{text} is listed twice"));
            }
            columns.push(Column::named(text, cast.clone()));
        }
        Ok(if is_table {
            Declared::Table(Box::new(input), columns)
        } else {
            Declared::Stream(self.add_input(input, columns).into())
        })
    }

    /// Also returns what it goes by in the query.
    pub fn find(&mut self, name: &Name, prefers_table: bool) -> Parsed<(Declared, String)> {
        if let Some(found) =
            self.declarations.iter_mut().rfind(|known| known.name.text.eq_ignore_ascii_case(&name.text))
        {
            found.is_used = true;
            let parts = match &found.declared {
                Declared::Stream(relation) => relation.parts(),
                Declared::Table(_, columns) => relation::parts(columns),
            };
            return self.copies.count(parts, name.at).map(|()| (found.declared.clone(), name.text.clone()));
        }
        if self.script.given_source(name).is_some() {
            let declared = self.declare_source(name, false, &[], &[])?;
            self.declarations.insert(0, Declaration { name: name.clone(), declared, is_used: true });
            return self.find(name, prefers_table);
        } else if name.text.contains(['.', '/']) {
            return self.files(&[WithOption::new("source", &name.text, name.at)], prefers_table);
        } else if self.tables.iter().any(|table| table.name.eq_ignore_ascii_case(&name.text)) {
            return refuse(name.at, format!("{} is stored, so only a MATERIALIZED VIEW can read it", name.text));
        }
        let hint = Some(suggestion(&name.text, self.declarations.iter().map(|known| known.name.text.as_str())));
        let hint = hint.filter(|hint| !hint.is_empty()).unwrap_or_else(|| {
            format!("; declare it before this, with CREATE STREAM {} …, or give a file in 'single quotes'", name.text)
        });
        refuse(name.at, format!("there is no stream or table {}{hint}", name.text))
    }

    /// A file goes by its name, less any folder and extension. It is read once, however often it is named.
    pub fn files(&mut self, options: &[WithOption], prefers_table: bool) -> Parsed<(Declared, String)> {
        let Some(Name { text: address, at }) = options.first().map(|option| &option.value) else {
            return refuse(0, "no file is named");
        };
        let shown = crate::connect::url::redacted(address);
        let last = shown.split('?').next().and_then(|path| path.trim_end_matches('/').rsplit(['/', '\\']).next());
        let text = last.and_then(|file| file.split('.').next()).filter(|stem| stem.contains(char::is_alphanumeric));
        let name = Name { text: text.unwrap_or("input").into(), at: *at };
        let is_table = prefers_table && self.script.folder.join(address).is_file();
        let values = |option: &WithOption| {
            Vec::from_iter([&option.name, &option.value].into_iter().chain(&option.more).map(|it| it.text.clone()))
        };
        let written: Vec<_> = options.iter().map(values).collect();
        if let Some(known) = self.files.iter().find(|known| known.0 == written && !is_table) {
            return Ok((known.1.clone(), name.text));
        }
        let given = Name { text: format!("'{}'", name.text), at: *at };
        let mut declared = self.declare_source(&given, is_table, &[], options)?;
        match (&mut declared, self.spec.inputs.last_mut()) {
            (Declared::Table(input, _), _) => input.role.clone_from(&name.text),
            (_, input) => {
                input.into_iter().for_each(|input| input.role.clone_from(&name.text));
                self.files.push((written, declared.clone()));
            }
        }
        self.file_names.push(name.clone());
        Ok((declared, name.text))
    }

    /// What a `SELECT` with no `FROM` reads.
    pub fn one_row(&mut self) -> Relation {
        let input = InputSpec::new("values", Input::constant("values.json", "{}"), InputOptions::default());
        self.add_input(input, vec![Column::document()])
    }

    /// Plans a query, while the names in its `WITH` hide any others.
    pub fn with_named<T>(&mut self, query: &Query, plan: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        for (nth, (name, named)) in query.named.iter().enumerate() {
            if query.named[..nth].iter().any(|earlier| earlier.0.text.eq_ignore_ascii_case(&name.text)) {
                return refuse(name.at, format!("{} is declared twice; choose another name", name.text));
            }
            let first = self.spec.steps.len();
            let declared = Declared::Stream(self.query(named)?.into());
            self.name_steps(first, name);
            self.declarations.push(Declaration { name: name.clone(), declared, is_used: true });
        }
        let planned = plan(self);
        self.declarations.truncate(self.declarations.len().saturating_sub(query.named.len()));
        planned
    }

    pub fn add_input(&mut self, input: InputSpec, columns: Vec<Column>) -> Relation {
        let mut flow = Flow::new(Edge::of_input(self.spec.inputs.len(), &input.options));
        // With a span, a row's ROWTIME may differ from its time column.
        let is_instant = input.options.from.is_none() && !flow.edge.has_spans;
        if let Some(time) = input.options.time.as_ref().filter(|_| is_instant) {
            let casts =
                columns.iter().map(|column| &column.value).filter(|value| value.parts() == std::slice::from_ref(time));
            let clock = |value: &Expr| {
                let cast = value.called().filter(|_| value != time).map(|call| call.0);
                let is_same = cast.is_none_or(|cast| {
                    cast == "timestamp" || (cast == "::integer" && input.options.time_format.is_none())
                });
                Clock { value: value.clone(), offsets_us: is_same.then_some([0; 2]), role: ClockRole::Time }
            };
            // Only a path is read by the source's time format wherever it stands.
            let is_read_alike = matches!(time, Expr::Path(_))
                || matches!(time, Expr::Apply(crate::expr::Op::Call(it), _) if it.gives_time);
            flow.clocks = casts.chain([time]).map(clock).collect();
            flow.clocks.iter_mut().filter(|_| !is_read_alike).for_each(|clock| clock.offsets_us = None);
        }
        self.spec.inputs.push(input);
        Relation { flow, columns }
    }

    /// Gives this lateness to each timed source before `feed` that has none of its own. Of several, the longest holds.
    pub fn give_grace(&mut self, feed: Feed, lateness_us: i64, step_us: Option<i64>) {
        let mut feeds = vec![feed];
        for (number, step) in self.spec.steps.iter().enumerate().rev() {
            if feeds.contains(&Feed::Step(number)) {
                feeds.extend(step.edges.iter().map(|edge| edge.feed));
            }
        }
        for (number, InputSpec { options, is_table, .. }) in self.spec.inputs.iter_mut().enumerate() {
            if !feeds.contains(&Feed::Input(number)) || !options.is_timed() || *is_table {
                continue;
            } else if options.lateness_us.is_none() {
                (options.lateness_us, options.watermark_step_us) = (Some(lateness_us), step_us);
                self.graced.push(number);
            } else if self.graced.contains(&number)
                && (options.lateness_us, options.watermark_step_us) != (Some(lateness_us), step_us)
            {
                let earlier_us = options.lateness_us.unwrap_or(0) + options.watermark_step_us.take().unwrap_or(0);
                options.lateness_us = Some(earlier_us.max(lateness_us + step_us.unwrap_or(0)));
            }
        }
    }
}
