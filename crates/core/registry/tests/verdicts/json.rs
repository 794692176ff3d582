use lakebinder_model::SchemaFormat::Json;
use lakebinder_registry::Parsed;

use super::{assert_refused, assert_verdicts, listed_columns, on_a_large_stack};

fn json(members: &str) -> String {
    format!("{{{}}}", members.replace('\'', "\""))
}

#[test]
#[rustfmt::skip]
fn objects() {
    let closed = |more: &str| format!("'additionalProperties':false,'properties':{{'a':{{'type':'string'}}{more}}}");
    let open = |more: &str| format!("'properties':{{'a':{{'type':'string'}}{more}}}");
    let b = ",'b':{'type':'integer'}";
    assert_verdicts(Json, |it| json(&format!("'type':'object',{it}")), &[
        (&closed(""), &closed(b), "", "$.b: the writer allows this"),
        (&open(""), &open(b), "$.b: the writer's object is open", ""),
        (&closed(""), &open(b), "", "$.b"),
        (&closed(""), &open(""), "", "$.*"),
        (&open(""), &(open("") + ",'required':['a']"), "$.a: the reader requires this property", ""),
        (&open(""), &(open("") + ",'title':'T','description':'D'"), "", ""),
        ("'additionalProperties':{'type':'integer'}", "'additionalProperties':{'type':'number'}", "", "$.*: the writer allows a number with a fraction"),
        ("'additionalProperties':{'type':'integer'}", "'additionalProperties':{'type':'integer'},'properties':{'a':{'type':'number'}}", "", "$.a"),
        (&closed(""), "'additionalProperties':false,'patternProperties':{'^a':{'type':'string'}}", "", "$.*"),
        ("'patternProperties':{'^x':{'maximum':1}},'additionalProperties':false", "'patternProperties':{'^x':{'maximum':2}},'additionalProperties':false", "", "maximum of 1"),
        (&closed(""), &(closed("") + ",'maxProperties':1,'propertyNames':{'maxLength':1}"), "", ""),
        ("'dependencies':{'a':['b','c']}", "'dependencies':{'a':['b']}", "", "$.c"),
    ]);
}

#[test]
#[rustfmt::skip]
fn values_and_arrays() {
    let four = "'$schema':'http://json-schema.org/draft-04/schema#'";
    assert_verdicts(Json, json, &[
        ("'type':'integer'", "'type':'number'", "", "fraction"),
        ("'type':'string'", "'type':['string','null']", "", "allows null"),
        ("'enum':['a']", "'enum':['a','b']", "", "the writer allows \"b\""),
        ("'enum':['a','bb']", "'type':'string','maxLength':2,'pattern':'^(?=[ab])'", "", "only listed values"),
        ("'const':1", "'enum':[1.0]", "", ""),
        ("'type':'boolean'", "'enum':[true,false]", "", ""),
        ("'type':'integer','minimum':1,'maximum':3", "'enum':[1,2,3]", "", ""),
        ("'type':'integer','exclusiveMinimum':0", "'type':'integer','minimum':1", "", ""),
        ("'type':'number','exclusiveMinimum':0", "'type':'number','minimum':0", "", "exclusive minimum of 0"),
        ("'type':'integer','maximum':9007199254740992", "'type':'integer','maximum':9007199254740993", "", "maximum"),
        (&format!("{four},'type':'number','maximum':5,'exclusiveMaximum':true"), "'type':'number','exclusiveMaximum':5", "", ""),
        (&format!("{four},'type':'integer'"), "'type':'integer'", "", "such as 1.0"),
        (&format!("{four},'type':'integer','enum':[1]"), &format!("{four},'type':'integer','enum':[1,2]"), "", "allows 2"),
        ("'multipleOf':10", "'multipleOf':5", "", "cannot be shown"),
        ("'minLength':2", "'minLength':1", "", "minLength of 2"),
        ("'pattern':'^a'", "'pattern':'^a|^b'", "cannot be shown", "cannot be shown"),
        ("'format':'date'", "", "", "format"),
        ("'items':{'type':'integer'}", "'items':{'type':'number'}", "", "$[]"),
        ("'items':[{'type':'integer'}],'additionalItems':false", "'items':{'type':'integer'},'maxItems':1", "", ""),
        ("'items':[{}],'additionalItems':false", "'items':[{},{'type':'null'}],'additionalItems':false", "", "$[1]"),
        ("'uniqueItems':true", "", "", "unique"),
        ("'contains':{'const':1}", "'contains':{'type':'number'}", "", "'contains'"),
    ]);
}

#[test]
#[rustfmt::skip]
fn references_and_combinators() {
    let tree = |kind: &str| format!("'type':'object','properties':{{'kids':{{'type':'array','items':{{'$ref':'#'}}}},'n':{{'type':'{kind}'}}}}");
    let event = |name: &str, more: &str| format!("{{'type':'object','required':['kind'],'additionalProperties':false,'properties':{{'kind':{{'const':'{name}'}}{more}}}}}");
    let one_of = |all: &[String]| format!("'oneOf':[{}]", all.join(","));
    let two = one_of(&[event("a", ""), event("b", "")]);
    let condition = |max| format!("'if':{{'required':['a']}},'then':{{'maxProperties':{max}}},'else':{{'required':['b']}}");
    assert_verdicts(Json, json, &[
        (&tree("integer"), &tree("number"), "", ".n: the writer allows a number"),
        ("'items':{'type':'string'}", "'items':{'$ref':'#/definitions/a~1b%20c'},'definitions':{'a/b c':{'type':'string'}}", "", ""),
        ("'$ref':'#/$defs/a','$defs':{'a':{'maximum':1}}", "'$ref':'#a','definitions':{'b':{'$id':'#a','maximum':2}}", "", "maximum"),
        ("'type':['string','null']", "'anyOf':[{'type':'string'},{'type':'null'}]", "", ""),
        ("'type':'string'", "'oneOf':[{'type':'string'},{'type':'null'}]", "", "null"),
        ("'type':'integer'", "'oneOf':[{'type':'integer'},{'type':'number'}]", "two branches", "fraction"),
        (&two, &one_of(&[event("a", ""), event("b", ""), event("c", "")]), "", "no branch"),
        (&two, &one_of(&[event("a", ""), event("b", ",'more':{}")]), "", "$.more"),
        ("'allOf':[{'minimum':1},{'maximum':5}]", "'minimum':1,'maximum':5", "", ""),
        ("'type':'string'", "'not':{'type':'null'}", "", "an object"),
        ("'not':{'pattern':'a'},'maxLength':1", "'not':{'pattern':'a'},'maxLength':2", "", "maxLength"),
        (&condition(1), &condition(2), "", "maxProperties"),
        ("'type':'number'", "'anyOf':[{'maximum':0},{'minimum':0}]", "cannot be shown", "an object"),
    ]);
}

#[test]
#[rustfmt::skip]
fn bad_definitions_say_where() {
    assert_refused(Json, &[
        (&json("'properties':{\n'a':{'type':'text'}}"), "line 2, column 13: at #/properties/a/type"),
        (&json("'required':true"), "column 13: at #/required"),
        (&json("'$schema':'https://json-schema.org/draft/2020-12/schema'"), "is not draft 4, 6 or 7"),
        (&json("'$ref':'file:///etc/hostname'"), "no file or URL is ever read"),
        (&json("'items':{'$ref':'http://127.0.0.1:9/a.json#/a'}"), "column 18: the $ref"),
        (&json("'$ref':'#/definitions/none'"), "points at no schema"),
        (&json("'$ref':'#/$defs/a','$defs':{'a':{'type':7}}"), "at #/type"),
        (&json("'anyOf':[{'$ref':'#'}]"), "form a loop"),
        (&json("'pattern':'('"), "no regular expression"),
        (&json("'prefixItems':[{}]"), "'prefixItems' belongs to a draft after 7"),
        (&json("'const':1,'maximum':2,'exclusiveMaximum':true"), "'const' is not in draft 4"),
        (&json("'$ref':'#/$defs/a','maximum':1,'$defs':{'a':{}}"), "beside a $ref"),
        ("[]", "want"),
    ]);
}

#[test]
fn references_start_at_the_nearest_id() {
    let bundle = |inner: &str| {
        let part = format!(
            "'$id':'urn:part','items':{{'$ref':'#/definitions/a'}},'definitions':{{'a':{{'type':'{inner}'}}}}"
        );
        json(&format!("'$ref':'urn:part','definitions':{{'a':{{}},'part':{{{part}}}}}"))
    };
    assert_verdicts(Json, bundle, &[("integer", "number", "", "fraction")]);
}

#[test]
fn patterns_are_ecmascripts() {
    let (class, halves) =
        (r"'type':'string','pattern':'^[^[\\]]+$'", r"'pattern':'[\\uD800-\\uDBFF]'");
    assert_verdicts(
        Json,
        json,
        &[("'enum':['a']", class, "", "listed values"), (halves, halves, "", "")],
    );
    let [reader, writer] = [class, "'enum':['[']"].map(|it| Parsed::new(Json, &json(it)).unwrap());
    assert!(reader.reads(&writer).is_err());
}

#[test]
fn short_definitions_of_vast_schemas_end_the_search() {
    on_a_large_stack(|| {
        let verdict = |of: &dyn Fn(usize) -> String| {
            let [old, new] = [1, 2].map(|it| Parsed::new(Json, &json(&of(it))).unwrap());
            new.reads(&old).unwrap_err().rule
        };
        let choices = |max| {
            format!(
                "'maximum':{max},'allOf':[{}]",
                ["{'anyOf':[{'minimum':0},{'minLength':1}]}"; 60].join(",")
            )
        };
        assert!(verdict(&choices).contains("within 1000000 steps"));
        let chain = |max| {
            let link = |n| format!("'d{n}':{{'items':{{'$ref':'#/definitions/d{}'}}}},", n + 1);
            format!(
                "'$ref':'#/definitions/d0','definitions':{{{}'d300':{{'maximum':{max}}}}}",
                String::from_iter((0..300).map(link))
            )
        };
        assert!(verdict(&chain).contains("cannot be shown within"));
        let deep = format!("{}{{}}{}", "{\"not\":{\"items\":".repeat(62), "}}".repeat(62));
        assert!(Parsed::new(Json, &deep).is_ok());
    });
}

#[test]
fn columns_keep_the_order_of_the_text() {
    let properties = "'type':'object','properties':{'z':{'type':['integer','null']},'Price':{'type':'number'},\
        'tags':{'type':'array','items':{'enum':['a']}},'home':{'$ref':'#/definitions/place'},'any':{},\
        'counts':{'type':'object','additionalProperties':{'type':'boolean'}}},\
        'definitions':{'place':{'properties':{'zip code':{'type':'string'},'a':{'anyOf':[{'type':'null'},{'type':'integer'}]}}}}";
    assert_eq!(
        listed_columns(Json, &json(properties)),
        "z bigint, price double, tags array<string>, home struct<`zip code`:string,a:bigint>, any string, counts map<string,boolean>"
    );
}
