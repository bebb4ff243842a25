//! Lists the combinations of a job's `strategy.matrix`.

use itertools::Itertools;
use serde_json::{Map, Value};

use super::yaml::{entries, list};
use crate::util::text::has_any;

const MOST_ROWS: usize = 64;
/// What a combination holds that tries an unusual platform.
const UNUSUAL: &[&str] =
    &["nightly", "beta", "pypy", "jruby", "truffle", "head", "-dev", "musl", "arm", "i686", "wasm"];

/// The combinations, the ordinary ones first. One that only CI can compute is null.
pub fn rows(matrix: &Value) -> Vec<Value> {
    let is_computed = matrix.is_string() || entries(matrix).any(|(_, values)| values.is_string());
    if is_computed {
        return vec![Value::Null];
    }
    let axes = entries(matrix).filter(|(key, _)| !matches!(&***key, "include" | "exclude"));
    let axes =
        axes.map(|(key, values)| list(values).iter().map(move |it| (key.clone(), it.clone())));
    let product = axes.multi_cartesian_product().take(MOST_ROWS).map(Map::from_iter);
    let mut rows = Vec::from_iter(product.filter(|row| !row.is_empty()));
    let matches =
        |row: &Map<_, _>, part: &Value| entries(part).all(|(key, it)| row.get(key) == Some(it));
    rows.retain(|row| !list(&matrix["exclude"]).iter().any(|part| matches(row, part)));

    let original = rows.len();
    for extra in list(&matrix["include"]).iter().take(MOST_ROWS).filter_map(Value::as_object) {
        let fits = |row: &&mut Map<_, _>| {
            extra.iter().all(|(key, value)| matrix[key].is_null() || row.get(key) == Some(value))
        };
        let extended =
            rows[..original].iter_mut().filter(fits).map(|row| row.extend(extra.clone()));
        if extended.count() == 0 {
            rows.push(extra.clone());
        }
    }
    if rows.is_empty() {
        rows.push(Map::new());
    }
    let rows = rows.into_iter().map(Value::Object);
    rows.sorted_by_cached_key(|row| has_any(&row.to_string(), UNUSUAL)).collect()
}
