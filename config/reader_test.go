package config

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestAReaderGivesValuesAndGathersEveryFault(t *testing.T) {
	read := func(values map[string]string) (string, error) {
		r := FromMap(values).Reader()
		got := fmt.Sprintf("%q %q %q %s %t %d %s %s", r.String("S", "x"), r.Secret("P"), r.List("L"), r.Choice("C", "one", "one", "Two"),
			r.Bool("B", false), r.Int("I", 1, 1, 9), r.Millis("M", time.Second, 0), r.Seconds("T", time.Minute, time.Second))
		if values["OWN"] != "" {
			r.Fail("OWN", "must be unset")
		}
		return got, r.Err()
	}
	got, err := read(map[string]string{"S": " a ", "P": " b ", "L": "c, d", "C": "TWO", "B": "on", "I": "9", "M": "5", "T": "5"})
	if want := `"a" " b " ["c" "d"] Two true 9 5ms 5s`; got != want || err != nil {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
	bad := map[string]string{"C": "private", "B": "private", "I": "10", "M": "-1", "T": "0", "OWN": "private"}
	got, err = read(bad)
	if want := `"x" "" [] one false 1 1s 1m0s`; got != want {
		t.Errorf("got %s, want the defaults", got)
	}
	for key := range bad {
		if text := fmt.Sprint(err); !strings.Contains(text, key+" must") || strings.Contains(text, "private") {
			t.Errorf("the error must name %s and quote no value: %v", key, err)
		}
	}
}
