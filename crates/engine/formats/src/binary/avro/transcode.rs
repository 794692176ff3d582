//! Rewrites the blocks of an Avro file as they would be in its table's schema.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::defaults::{long, sized};
use super::expand::expand;
use super::records::{
    MAX_BLOCK_BYTES, MAX_VALUES_IN_RECORD, MAX_VALUES_PER_BYTE, corrupt, decompress,
};
use super::resolve::{Step, matches, resolve};
use super::schema::{Member, Schema};
use super::{MAGIC, read_header, take_bytes, write};
use crate::binary::{Parsed, take_zigzag};

const MAX_RECURSION: usize = 100;
const MAX_REWRITTEN_BYTES: usize = 512 << 20;

pub struct AvroTranscoder {
    /// The file header to put before the rewritten blocks.
    pub header: Vec<u8>,
    /// Each column that an alias finds, and the file's name for it.
    pub aliased: Vec<(String, String)>,
    codec: Vec<u8>,
    sync: Vec<u8>,
    step: Step,
    records: HashMap<String, Vec<Member>>,
}

fn parsed(text: &[u8]) -> Parsed<Schema> {
    expand(&serde_json::from_slice(text).map_err(|error| error.to_string())?)
}

impl AvroTranscoder {
    /// `literal` is the table's schema. `None` if the file can be read as it is.
    pub fn new(header: &[u8], literal: Option<&str>) -> Parsed<Option<Self>> {
        let header = read_header(header).ok_or("its header is corrupt")?;
        let written = parsed(header.schema)?;
        let wanted = literal.map(|it| parsed(it.as_bytes())).transpose();
        let wanted = wanted.map_err(|why| format!("avro.schema.literal cannot be read: {why}"))?;
        let wanted = wanted.as_ref().unwrap_or(&written);
        let (Schema::Record(_, own), [Schema::Record(_, others)]) =
            (&written, &wanted.branches()[..])
        else {
            return Err("avro.schema.literal is not the schema of a record".into());
        };
        let (step, given) = resolve(&written, wanted)?;
        if given == written {
            return Ok(None);
        }
        let names = own.iter().zip(matches(own, others)).filter_map(|(own, at)| {
            Some((others[at?].name.full.to_lowercase(), own.name.full.to_lowercase()))
        });
        let mut records = HashMap::new();
        add_records(&written, &mut records);
        let schema = sized(write::write(&given).as_bytes());
        Ok(Some(Self {
            header: [MAGIC, &long(1), &sized(b"avro.schema"), &schema, &long(0), header.sync]
                .concat(),
            aliased: names.filter(|(column, field)| column != field).collect(),
            codec: header.codec.into(),
            sync: header.sync.into(),
            step,
            records,
        }))
    }

    /// Input and output are whole blocks, with their count, size and sync marker.
    pub fn block(&self, mut block: &[u8]) -> Parsed<Vec<u8>> {
        let count = take_zigzag(&mut block).ok_or_else(corrupt)?;
        let plain = decompress(&self.codec, take_bytes(&mut block).ok_or_else(corrupt)?)?;
        if plain.len() > MAX_BLOCK_BYTES {
            return Err(format!("a block expands to over {} MiB", MAX_BLOCK_BYTES >> 20));
        }
        let values_left = MAX_VALUES_IN_RECORD + 4 * MAX_VALUES_PER_BYTE * plain.len();
        let mut rewriter = Rewriter {
            rest: &plain,
            out: Vec::new(),
            values_left,
            records: &self.records,
            why: None,
        };
        match (0..count).try_for_each(|_| rewriter.apply(&self.step)) {
            Some(()) if rewriter.rest.is_empty() => {
                Ok([long(count), sized(&rewriter.out), self.sync.clone()].concat())
            }
            _ => Err(rewriter.why.unwrap_or_else(corrupt)),
        }
    }
}

fn add_records(schema: &Schema, records: &mut HashMap<String, Vec<Member>>) {
    match schema {
        Schema::Array(inner) | Schema::Map(inner) => add_records(inner, records),
        Schema::Union(all) => all.iter().for_each(|it| add_records(it, records)),
        Schema::Record(name, members) if !records.contains_key(&name.full) => {
            records.insert(name.full.clone(), members.clone());
            members.iter().for_each(|it| add_records(&it.schema, records));
        }
        _ => {}
    }
}

/// Its methods return `None` on failure. That means corrupt bytes, unless `why` has another reason.
struct Rewriter<'a> {
    rest: &'a [u8],
    out: Vec<u8>,
    values_left: usize,
    records: &'a HashMap<String, Vec<Member>>,
    why: Option<String>,
}

impl<'a> Rewriter<'a> {
    fn apply(&mut self, step: &Step) -> Option<()> {
        self.spend()?;
        if self.out.len() > MAX_REWRITTEN_BYTES {
            return self.fail(format!(
                "with its defaults, a block takes over {} MiB",
                MAX_REWRITTEN_BYTES >> 20
            ));
        }
        let bytes = match step {
            Step::Copy(schema) => {
                let start = self.rest;
                self.skip(schema)?;
                self.out.extend(&start[..start.len() - self.rest.len()]);
                return Some(());
            }
            Step::Promote(from, "float") => (self.number(from)? as f32).to_le_bytes().into(),
            Step::Promote(from, _) => self.number(from)?.to_le_bytes().into(),
            Step::Symbols(numbers) => long(*self.choice(numbers)? as i64),
            Step::Items(item) | Step::Entries(item) => {
                // Each item is a block of its own.
                self.each(|it| {
                    it.out.extend(long(1));
                    if let Step::Entries(_) = step {
                        it.out.extend(sized(take_bytes(&mut it.rest)?));
                    }
                    it.apply(item)
                })?;
                long(0)
            }
            Step::Fields(fields, defaults) => {
                fields.iter().try_for_each(|it| self.apply(it))?;
                defaults.clone()
            }
            Step::Branches(branches) => {
                let start = self.rest;
                let branch = self.choice(branches)?;
                if !matches!(branch, Step::Branch(..)) {
                    self.out.extend(&start[..start.len() - self.rest.len()]);
                }
                return self.apply(branch);
            }
            Step::Branch(at, inner) => {
                self.out.extend(long(*at as i64));
                return self.apply(inner);
            }
            Step::Json(schema) => sized(self.json(schema, 0)?.to_string().as_bytes()),
            Step::NoBranch => {
                return self
                    .fail("a value fits no branch of its type in avro.schema.literal".into());
            }
        };
        self.out.extend(bytes);
        Some(())
    }

    fn fail<T>(&mut self, why: String) -> Option<T> {
        self.why = Some(why);
        None
    }

    fn spend(&mut self) -> Option<()> {
        self.values_left.checked_sub(1).map(|left| self.values_left = left)
    }

    fn choice<'c, T>(&mut self, choices: &'c [T]) -> Option<&'c T> {
        choices.get(usize::try_from(take_zigzag(&mut self.rest)?).ok()?)
    }

    fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        self.rest.split_off(..usize::try_from(count).ok()?)
    }

    fn number(&mut self, primitive: &str) -> Option<f64> {
        Some(match primitive {
            "float" => f32::from_le_bytes(self.take(4)?.try_into().ok()?).into(),
            "double" => f64::from_le_bytes(self.take(8)?.try_into().ok()?),
            _ => take_zigzag(&mut self.rest)? as f64,
        })
    }

    fn each(&mut self, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        loop {
            match take_zigzag(&mut self.rest)? {
                0 => return Some(()),
                count => {
                    if count < 0 {
                        take_zigzag(&mut self.rest)?;
                    }
                    (0..count.unsigned_abs()).try_for_each(|_| item(self))?;
                }
            }
        }
    }

    fn skip(&mut self, schema: &Schema) -> Option<()> {
        self.spend()?;
        match schema {
            Schema::Null => Some(()),
            Schema::Primitive("boolean", _) => self.take(1).map(drop),
            Schema::Primitive("bytes" | "string", _) => take_bytes(&mut self.rest).map(drop),
            Schema::Primitive(name, _) => self.number(name).map(drop),
            Schema::Enum(..) => take_zigzag(&mut self.rest).map(drop),
            Schema::Fixed(_, size, _) => self.take(*size).map(drop),
            Schema::Array(item) => self.each(|it| it.skip(item)),
            Schema::Map(value) => {
                self.each(|it| take_bytes(&mut it.rest).and_then(|_| it.skip(value)))
            }
            Schema::Union(all) => self.choice(all).and_then(|branch| self.skip(branch)),
            Schema::Record(_, members) => members.iter().try_for_each(|it| self.skip(&it.schema)),
            Schema::Recursive(_) | Schema::Conflict => None,
        }
    }

    fn json(&mut self, schema: &Schema, depth: usize) -> Option<Value> {
        self.spend()?;
        let characters =
            |bytes: &[u8]| String::from_iter(bytes.iter().map(|it| char::from(*it))).into();
        Some(match schema {
            Schema::Null => Value::Null,
            Schema::Primitive("boolean", _) => (self.take(1)? != [0]).into(),
            Schema::Primitive("int" | "long", _) => take_zigzag(&mut self.rest)?.into(),
            Schema::Primitive("bytes", _) => characters(take_bytes(&mut self.rest)?),
            Schema::Primitive("string", _) => {
                String::from_utf8_lossy(take_bytes(&mut self.rest)?).into()
            }
            Schema::Primitive(name, _) => self.number(name)?.into(),
            Schema::Enum(_, symbols, _) => self.choice(symbols)?.as_str().into(),
            Schema::Fixed(_, size, _) => characters(self.take(*size)?),
            Schema::Array(item) => {
                let mut items = Vec::new();
                self.each(|it| it.json(item, depth).map(|value| items.push(value)))?;
                items.into()
            }
            Schema::Map(value) => {
                let mut entries = Map::new();
                self.each(|it| {
                    let key = String::from_utf8_lossy(take_bytes(&mut it.rest)?).into_owned();
                    entries.insert(key, it.json(value, depth)?);
                    Some(())
                })?;
                entries.into()
            }
            Schema::Union(all) => self.choice(all).and_then(|branch| self.json(branch, depth))?,
            Schema::Record(_, members) => self.object(members, depth)?,
            Schema::Recursive(_) if depth == MAX_RECURSION => {
                return self.fail(format!("a record is inside itself over {MAX_RECURSION} times"));
            }
            Schema::Recursive(name) => self.object(self.records.get(name)?, depth + 1)?,
            Schema::Conflict => return None,
        })
    }

    fn object(&mut self, members: &[Member], depth: usize) -> Option<Value> {
        let entry = |it: &Member| Some((it.name.full.clone(), self.json(&it.schema, depth)?));
        members.iter().map(entry).collect::<Option<Map<_, _>>>().map(Value::Object)
    }
}
