//! A field's default, which a schema gives as JSON, in Avro's binary encoding.

use serde_json::Value;

use super::schema::Schema;

pub(super) fn long(number: i64) -> Vec<u8> {
    let mut out = Vec::new();
    prost::encoding::encode_varint(((number << 1) ^ (number >> 63)) as u64, &mut out);
    out
}

pub(super) fn sized(bytes: &[u8]) -> Vec<u8> {
    [&long(bytes.len() as i64), bytes].concat()
}

fn list(items: Vec<Vec<u8>>) -> Vec<u8> {
    let count = if items.is_empty() { Vec::new() } else { long(items.len() as i64) };
    [count, items.concat(), long(0)].concat()
}

/// `None` if it is not of that type.
pub(super) fn encoded(json: &Value, schema: &Schema) -> Option<Vec<u8>> {
    // Each character stands for one byte.
    let bytes =
        || json.as_str()?.chars().map(|it| u8::try_from(it).ok()).collect::<Option<Vec<_>>>();
    let number =
        || json.as_f64().or_else(|| json.as_str()?.parse().ok().filter(|it: &f64| !it.is_finite()));
    Some(match schema {
        Schema::Null => json.as_null().map(|()| Vec::new())?,
        Schema::Primitive("boolean", _) => vec![json.as_bool()?.into()],
        Schema::Primitive("int", _) => long(i32::try_from(json.as_i64()?).ok()?.into()),
        Schema::Primitive("long", _) => long(json.as_i64()?),
        Schema::Primitive("float", _) => (number()? as f32).to_le_bytes().into(),
        Schema::Primitive("double", _) => number()?.to_le_bytes().into(),
        Schema::Primitive("bytes", _) => sized(&bytes()?),
        Schema::Primitive(..) => sized(json.as_str()?.as_bytes()),
        Schema::Fixed(_, size, _) => bytes().filter(|it| it.len() as u64 == *size)?,
        Schema::Enum(_, symbols, _) => long(symbols.iter().position(|it| json == it)? as i64),
        Schema::Array(item) => {
            list(json.as_array()?.iter().map(|it| encoded(it, item)).collect::<Option<_>>()?)
        }
        Schema::Map(value) => {
            let entry = |(key, it): (&String, _)| {
                Some([sized(key.as_bytes()), encoded(it, value)?].concat())
            };
            list(json.as_object()?.iter().map(entry).collect::<Option<_>>()?)
        }
        Schema::Union(all) => {
            let fits = |(at, branch)| Some([long(at), encoded(json, branch)?].concat());
            (0..).zip(all).find_map(fits)?
        }
        Schema::Record(_, members) => {
            let given = json.as_object()?;
            let values = members.iter().map(|member| {
                encoded(given.get(&member.name.full).or(member.default.as_ref())?, &member.schema)
            });
            values.collect::<Option<Vec<_>>>()?.concat()
        }
        Schema::Recursive(_) | Schema::Conflict => return None,
    })
}
