//! What kind of value each function gives, for outputs whose columns have types.

use super::Function;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gives {
    Integer,
    Double,
    /// A whole number or a fraction, by its arguments.
    Number,
    Text,
    Truth,
    Time,
}

const RESULTS: [(Gives, &str); 5] = [
    (
        Gives::Integer,
        "::integer array_length ascii bit_count bitand bitor century date_diff date_sub day dayofweek dayofyear decade \
         epoch_ms epoch_ns epoch_us h3_get_resolution h3_grid_distance h3_latlng_to_cell hour isodow isoyear \
         json_array_length length levenshtein list_count list_position microsecond millisecond minute month position \
         quarter regexp_count second sign strlen strpos unix_timestamp week xor year yearweek",
    ),
    (
        Gives::Double,
        "::double ::seconds acos asin atan atan2 bearing cbrt cos cosh cot degrees distance exp geo_distance \
         h3_cell_to_lat h3_cell_to_lng jaro_similarity list_avg ln log log10 log2 pi pow radians sin sinh sqrt st_x st_y \
         tan tanh",
    ),
    (Gives::Number, "::decimal ceil epoch floor"),
    (
        Gives::Text,
        "::text array_to_string chr concat concat_ws date_format dayname format geohash h3 hex initcap \
         json_extract_string json_type json_value left lower lpad ltrim md5 monthname normalize printf regexp_replace \
         repeat replace right rpad rtrim sha256 split_part strftime strip_accents substr to_base64 to_json_string \
         translate trim typeof upper url_decode url_encode",
    ),
    (
        Gives::Truth,
        "::among ::boolean ::same contains ends_with inside isfinite isinf isnan json_exists json_valid list_contains \
         list_has_all list_has_any map_contains matches regexp_full_match regexp_matches starts_with",
    ),
];

impl Function {
    pub fn gives(&self) -> Option<Gives> {
        let listed = RESULTS.iter().find(|entry| entry.1.split(' ').any(|name| name == self.name()));
        if self.gives_time { Some(Gives::Time) } else { listed.map(|entry| entry.0) }
    }
}
