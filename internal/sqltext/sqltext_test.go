package sqltext

import "testing"

func TestRebind(t *testing.T) {
	const statement = `select "a?" from "t" where b = ? and c = 'it''s "?"' and d = ?`
	for dialect, want := range map[string]string{
		Postgres: `select "a?" from "t" where b = $1 and c = 'it''s "?"' and d = $2`,
		MySQL:    "select `a?` from `t` where b = ? and c = 'it''s \"?\"' and d = ?",
	} {
		if got := Rebind(dialect, statement); got != want {
			t.Errorf("%s: %s", dialect, got)
		}
	}
}

func TestQuote(t *testing.T) {
	for name, want := range map[string]string{"order": `"order"`, "shop.order": `"shop"."order"`, "": "", "a.": "", `a"b`: "", "a`b": ""} {
		if got, ok := Quote(name); got != want || ok != (want != "") {
			t.Errorf("%q gave %q, %v", name, got, ok)
		}
	}
}
