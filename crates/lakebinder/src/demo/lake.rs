//! A week of a made-up shop, in three zones. Its files are the same every time.

use std::io::Write;

use anyhow::{Context, Result};
use flate2::write::GzEncoder;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;
use serde_json::json;

const DAYS: usize = 7;
const ORDERS_A_DAY: i64 = 200;
const CUSTOMERS: i64 = 60;
const COUNTRIES: [&str; 4] = ["BR", "DE", "JP", "US"];
const PRODUCTS: [(&str, f64); 5] =
    [("kettle", 34.5), ("lamp", 19.25), ("mug", 6.5), ("notebook", 3.75), ("rug", 89.0)];

struct Order {
    id: i64,
    customer: i64,
    product: &'static str,
    quantity: i64,
    amount: f64,
}

enum Values {
    Integers(Vec<i64>),
    Doubles(Vec<f64>),
    Texts(Vec<ByteArray>),
}

/// Keys, and the content of each.
type Files = Vec<(String, Vec<u8>)>;

pub fn files() -> Result<Files> {
    let mut random = fastrand::Rng::with_seed(1);
    let days: Vec<_> = (1..=DAYS)
        .map(|day| (format!("2025-03-{day:02}"), orders_of(day as i64, &mut random)))
        .collect();
    let mut files = reference_data();
    for (number, (day, orders)) in days.iter().enumerate() {
        files.extend(raw_day(day, orders, &mut random)?);
        let mut columns = vec![
            ("order_id", Values::Integers(orders.iter().map(|order| order.id).collect())),
            ("customer_id", Values::Integers(orders.iter().map(|order| order.customer).collect())),
            ("product", Values::Texts(orders.iter().map(|order| order.product.into()).collect())),
            ("quantity", Values::Integers(orders.iter().map(|order| order.quantity).collect())),
            ("amount", Values::Doubles(orders.iter().map(|order| order.amount).collect())),
        ];
        // A column that only the later days have.
        let countries = orders.iter().map(|order| country_of(order.customer).into()).collect();
        columns.extend((number >= DAYS / 2).then_some(("country", Values::Texts(countries))));
        files.push((format!("cleansed/orders/day={day}/part-0.parquet"), parquet(&columns)?));
    }
    files.push(("cleansed/orders/_SUCCESS".into(), Vec::new()));

    let revenue = [
        ("day", Values::Texts(days.iter().map(|(day, _)| day.as_str().into()).collect())),
        ("orders", Values::Integers(days.iter().map(|(_, orders)| orders.len() as i64).collect())),
        (
            "revenue",
            Values::Doubles(
                days.iter()
                    .map(|(_, orders)| orders.iter().map(|order| order.amount).sum())
                    .collect(),
            ),
        ),
    ];
    files.push(("curated/daily_revenue/part-0.parquet".into(), parquet(&revenue)?));
    for country in COUNTRIES {
        let customers: Vec<_> = (1..=CUSTOMERS).filter(|id| country_of(*id) == country).collect();
        let spent = |id: &i64| {
            days.iter()
                .flat_map(|(_, orders)| orders)
                .filter(|order| order.customer == *id)
                .map(|order| order.amount)
                .sum()
        };
        let columns = [
            (
                "email",
                Values::Texts(customers.iter().map(|id| email_of(*id).as_str().into()).collect()),
            ),
            ("spent", Values::Doubles(customers.iter().map(spent).collect())),
            ("customer_id", Values::Integers(customers)),
        ];
        files.push((
            format!("curated/customer_value/country={country}/part-0.parquet"),
            parquet(&columns)?,
        ));
    }
    Ok(files)
}

fn orders_of(day: i64, random: &mut fastrand::Rng) -> Vec<Order> {
    let order = |number| {
        let ((product, price), quantity) =
            (PRODUCTS[random.usize(..PRODUCTS.len())], random.i64(1..=4));
        Order {
            id: day * 1000 + number,
            customer: random.i64(1..=CUSTOMERS),
            product,
            quantity,
            amount: price * quantity as f64,
        }
    };
    (1..=ORDERS_A_DAY).map(order).collect()
}

fn country_of(customer: i64) -> &'static str {
    COUNTRIES[customer as usize % COUNTRIES.len()]
}

fn email_of(customer: i64) -> String {
    format!("customer{customer}@example.com")
}

fn reference_data() -> Files {
    // As a spreadsheet saves it: a byte order mark, a title, semicolons and CRLF.
    let mut customers =
        String::from("\u{feff}Customer list\r\nCustomer ID;Email;Postcode;Country\r\n");
    customers.extend(
        (1..=CUSTOMERS)
            .map(|id| format!("{id};{};{:05};{}\r\n", email_of(id), id * 431, country_of(id))),
    );
    let products = PRODUCTS.map(|(name, price)| {
        format!("  <product><name>{name}</name><price>{price}</price></product>\n")
    });
    let products = format!("<products>\n{}</products>\n", products.concat());
    vec![
        ("raw/customers/export.csv".into(), customers.into()),
        ("raw/products/products.xml".into(), products.into()),
    ]
}

fn raw_day(day: &str, orders: &[Order], random: &mut fastrand::Rng) -> Result<Files> {
    let mut rows = String::from("order_id,customer_id,product,quantity,amount\n");
    rows.extend(orders.iter().map(|it| {
        format!("{},{},{},{},{:.2}\n", it.id, it.customer, it.product, it.quantity, it.amount)
    }));
    let mut clicks = GzEncoder::new(Vec::new(), Default::default());
    for order in orders {
        let device = json!({ "kind": if random.bool() { "phone" } else { "laptop" }, "width": random.i32(320..2000) });
        writeln!(
            clicks,
            "{}",
            json!({ "visitor": order.customer, "pages": ["/", format!("/{}", order.product)], "device": device })
        )?;
    }
    Ok(vec![
        (format!("raw/orders/day={day}/orders.csv"), rows.into()),
        (format!("raw/clicks/day={day}/clicks.json.gz"), clicks.finish()?),
    ])
}

fn parquet(columns: &[(&str, Values)]) -> Result<Vec<u8>> {
    let field = |(name, values): &(&str, Values)| match values {
        Values::Integers(_) => format!("required int64 {name};"),
        Values::Doubles(_) => format!("required double {name};"),
        Values::Texts(_) => format!("required binary {name} (STRING);"),
    };
    let schema = parse_message_type(&format!(
        "message row {{ {} }}",
        String::from_iter(columns.iter().map(field))
    ))?;
    let mut file = SerializedFileWriter::new(Vec::new(), schema.into(), Default::default())?;
    let mut rows = file.next_row_group()?;
    for (_, values) in columns {
        match values {
            Values::Integers(all) => write_column::<Int64Type>(&mut rows, all),
            Values::Doubles(all) => write_column::<DoubleType>(&mut rows, all),
            Values::Texts(all) => write_column::<ByteArrayType>(&mut rows, all),
        }?;
    }
    rows.close()?;
    Ok(file.into_inner()?)
}

fn write_column<T: DataType>(
    rows: &mut SerializedRowGroupWriter<'_, Vec<u8>>,
    values: &[T::T],
) -> Result<()> {
    let mut column = rows.next_column()?.context("The schema has too few columns.")?;
    column.typed::<T>().write_batch(values, None, None)?;
    Ok(column.close()?)
}
