//! Reads a crate's source, and finds which module imports what from which other.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Ident, ItemFn, ItemImpl, ItemMod, ItemUse, Macro, UseTree, Visibility};

/// The segments of a path. A module is known by its path from the crate's root.
type Path = Vec<String>;

/// Gives the text of a file under `src`, if there is one.
type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    pub from: Path,
    /// The module that defines the item.
    pub to: Path,
    /// `None` if the module itself is imported.
    item: Option<String>,
}

impl Import {
    /// The two children of one module that this import runs between, unless one end lies within the other.
    pub fn siblings(&self) -> Option<(&[String], &[String])> {
        let fork = self.from.iter().zip(&self.to).position(|(from, to)| from != to)?;
        Some((&self.from[..=fork], &self.to[..=fork]))
    }
}

impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let item = self.item.as_ref().map_or(String::new(), |item| format!("{item} from "));
        write!(f, "{} imports {item}{}", self.from.join("::"), self.to.join("::"))
    }
}

pub fn imports(read_file: ReadFile) -> BTreeSet<Import> {
    let mut reader = Reader { read_file, current: Path::new(), modules: BTreeMap::new() };
    reader.read(&["lib.rs".to_owned()]);
    let modules = Modules(reader.modules);
    let mut imports = BTreeSet::new();
    for (from, module) in &modules.0 {
        let targets = module.paths.iter().filter_map(|path| modules.resolve(from, path));
        imports.extend(targets.map(|(to, item)| Import { from: from.clone(), to, item }));
    }
    imports
}

#[derive(Default)]
struct Module {
    /// Every path in its code, as written.
    paths: Vec<Path>,
    /// What the names that `use` brings in stand for.
    bindings: BTreeMap<String, Path>,
    /// The modules that it takes every name from.
    globs: Vec<Path>,
    /// The identifiers in its code, to tell which glob a name comes from.
    identifiers: BTreeSet<String>,
}

struct Modules(BTreeMap<Path, Module>);

impl Modules {
    /// The module that defines what `path` names in `scope`, and the item's name. `None` for other crates' items.
    fn resolve(&self, scope: &Path, path: &[String]) -> Option<(Path, Option<String>)> {
        let mut at = scope.clone();
        for (position, segment) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(segment)].concat();
            let is_last = position + 1 == path.len();
            match segment.as_str() {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" => {}
                // A function may share its name with its module, and is then what a path ends in.
                _ if self.0.contains_key(&child) && !(is_last && self.0[&at].bindings.contains_key(segment)) => {
                    at = child;
                }
                _ => match self.brought_in(&at, segment) {
                    Some(source) if source[0] == *segment && !self.0.contains_key(&child) => return None,
                    Some(source) => return self.resolve(&at, &[&source, &path[position + 1..]].concat()),
                    None => return (position > 0).then(|| (at, Some(segment.clone()))),
                },
            }
        }
        Some((at, None))
    }

    /// The path that a `use` in `scope` gives for `name`.
    fn brought_in(&self, scope: &Path, name: &str) -> Option<Path> {
        let module = &self.0[scope];
        let by_glob = || {
            let has_name = |glob: &&Path| {
                let source = [&scope[..], glob].concat();
                self.0.get(&source).is_some_and(|child| child.identifiers.contains(name))
            };
            module.globs.iter().find(has_name).map(|glob| [&glob[..], &[name.to_owned()]].concat())
        };
        module.bindings.get(name).cloned().or_else(by_glob)
    }
}

struct Reader<'a> {
    read_file: ReadFile<'a>,
    current: Path,
    modules: BTreeMap<Path, Module>,
}

impl Reader<'_> {
    fn module(&mut self) -> &mut Module {
        self.modules.entry(self.current.clone()).or_default()
    }

    /// Reads the current module from whichever of `files` exists.
    fn read(&mut self, files: &[String]) {
        let text = files.iter().find_map(|file| (self.read_file)(file)).unwrap_or_else(|| panic!("no {files:?}"));
        self.module();
        self.visit_file(&syn::parse_file(&text).unwrap_or_else(|error| panic!("{files:?}: {error}")));
    }

    fn read_use(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |segment: &Ident| [prefix, &[segment.to_string()]].concat();
        let (path, name) = match tree {
            UseTree::Path(step) => return self.read_use(&with(&step.ident), &step.tree),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.read_use(prefix, tree)),
            UseTree::Glob(_) => {
                self.module().globs.push(prefix.to_vec());
                return self.module().paths.push(prefix.to_vec());
            }
            UseTree::Name(leaf) if leaf.ident == "self" => (prefix.to_vec(), prefix[prefix.len() - 1].clone()),
            UseTree::Name(leaf) => (with(&leaf.ident), leaf.ident.to_string()),
            UseTree::Rename(leaf) => (with(&leaf.ident), leaf.rename.to_string()),
        };
        self.module().bindings.insert(name, path.clone());
        self.module().paths.push(path);
    }

    /// A macro's arguments have no syntax tree, so its paths are the runs of identifiers and `::`.
    fn read_tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Path::new(), 0);
        for token in tokens {
            match token {
                TokenTree::Punct(punct) if punct.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(segment) if colons == 2 => path.push(segment.to_string()),
                TokenTree::Ident(segment) => self.note(std::mem::replace(&mut path, vec![segment.to_string()])),
                TokenTree::Group(group) => self.read_tokens(group.stream()),
                _ => self.note(std::mem::take(&mut path)),
            }
            colons = 0;
        }
        self.note(path);
    }

    /// A path of one segment is a local name, or one that a `use` has been counted for.
    fn note(&mut self, path: Path) {
        if path.len() > 1 {
            self.module().paths.push(path);
        }
    }
}

fn is_test_code(attributes: &[Attribute]) -> bool {
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    let mut conditions = conditions.filter_map(|cfg| Some(cfg.meta.require_list().ok()?.tokens.to_string()));
    conditions.any(|condition| ["test", "any(test,fuzzing)"].contains(&condition.replace(' ', "").as_str()))
}

impl Visit<'_> for Reader<'_> {
    fn visit_item_mod(&mut self, item: &ItemMod) {
        if is_test_code(&item.attrs) {
            return;
        }
        self.current.push(item.ident.to_string());
        let stem = self.current.join("/");
        match item.content {
            Some(_) => visit::visit_item_mod(self, item),
            None => self.read(&[format!("{stem}.rs"), format!("{stem}/mod.rs")]),
        }
        self.current.pop();
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        if !is_test_code(&item.attrs) {
            self.read_use(&[], &item.tree);
        }
    }

    fn visit_item_fn(&mut self, item: &ItemFn) {
        if !is_test_code(&item.attrs) {
            visit::visit_item_fn(self, item);
        }
    }

    fn visit_item_impl(&mut self, item: &ItemImpl) {
        if !is_test_code(&item.attrs) {
            visit::visit_item_impl(self, item);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.note(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &Macro) {
        self.read_tokens(call.tokens.clone());
        visit::visit_macro(self, call);
    }

    fn visit_ident(&mut self, identifier: &Ident) {
        self.module().identifiers.insert(identifier.to_string());
    }

    /// `pub(in crate::a)` imports nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}
}
