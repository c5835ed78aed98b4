use mlua::Lua;

use super::{assert_fails, evaluate};

/// Lua's own matcher is the judge of ours.
#[tokio::test]
async fn searches_give_what_lua_itself_gives() {
    let atoms = [
        "a", "b", ".", "%a", "%d", "%S", "%p", "%.", "[ab]", "[^a]", "[a-c1]", "[]a]", "[%d-]", " ",
    ];
    let specials = ["()", "%b()", "%f[%w]", "%f[^a]", "(a*)%1", "$", "^"];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..20 {
        let mut body = String::from(
            "local out = {} local function add(...) out[#out + 1] = table.concat({...}, ',') end ",
        );
        for _ in 0..100 {
            let mut pattern = String::from(random.choice(["", "", "", "^"]).unwrap());
            for _ in 0..random.usize(0..5) {
                let repeat = random.choice(["", "", "*", "+", "-", "?"]).unwrap();
                let item = format!("{}{repeat}", random.choice(atoms).unwrap());
                pattern += &match random.u8(0..6) {
                    0 => random.choice(specials).unwrap().into(),
                    1 => format!("({item})"),
                    _ => item,
                };
            }
            let length = random.usize(0..12);
            let text: String =
                (0..length).map(|_| char::from(*random.choice(b"aaab1 ().]-").unwrap())).collect();
            let (search, from) = (format!("'{text}', '{pattern}'"), random.i32(-4..6));
            body += &format!(
                "add({search}) add(string.find({search}, {from})) add(string.match({search})) \
                 add(string.find({search}, 1, true)) \
                 for a, b in string.gmatch({search}) do add(a, b) end\n"
            );
        }
        body += "return out";
        let wanted: Vec<String> = Lua::new().load(&body).eval().unwrap();
        let found: Vec<String> = serde_json::from_value(evaluate(&body).await.unwrap()).unwrap();
        let same = wanted.iter().zip(&found).take_while(|(a, b)| a == b).count();
        assert!(wanted == found, "{:?}", &wanted[same.saturating_sub(5)..=same]);
    }
}

#[tokio::test]
async fn a_malformed_pattern_is_named() {
    for pattern in ["%", "[a", "[^", "(a", "a)", "%1", "(%1)", "%0", "%b(", "%fa"] {
        let body = format!("\nlocal at = string.find('a', '{pattern}')");
        assert_fails(&body, "script:2: find: malformed pattern").await;
    }
}
