package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/zero/zero/config"
)

func dirOf(t *testing.T, files map[string]string) string {
	t.Helper()
	t.Setenv("APP_ENV", "")
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

func load(t *testing.T, dir string) *config.Config {
	t.Helper()
	c, err := config.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestProcessWinsOverOverlayOverBaseAndEmptyFallsThrough(t *testing.T) {
	dir := dirOf(t, map[string]string{
		".env":     "APP_ENV=dev\nZ_A=base\nZ_B=base\nZ_C=base\n",
		".dev.env": "Z_A=overlay\nZ_B=overlay\nZ_C=\nZ_D=$Z_C\n",
	})
	t.Setenv("Z_A", "process")
	t.Setenv("Z_B", "")
	before := os.Environ()
	c := load(t, dir)
	if !slices.Equal(os.Environ(), before) {
		t.Error("Load wrote the process environment")
	}
	t.Setenv("Z_A", "too late")
	for key, want := range map[string]string{"Z_A": "process", "Z_B": "overlay", "Z_C": "base", "Z_D": "base"} {
		if got := c.Get(key); got != want {
			t.Errorf("%s = %q, want %q", key, got, want)
		}
	}
}

func TestProcessChoosesTheOverlayAndMissingFilesAreListed(t *testing.T) {
	dir := dirOf(t, map[string]string{".env": "APP_ENV=dev", ".dev.env": "never read"})
	t.Setenv("APP_ENV", "prod")
	want := []config.File{{Path: dir + "/.env", Found: true}, {Path: dir + "/.prod.env"}}
	if got := load(t, dir).Files(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	want = []config.File{{Path: "./nowhere/.env"}, {Path: "./nowhere/.prod.env"}}
	if got := load(t, "./nowhere").Files(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLoadErrorsNameTheirCause(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"/.dev.env: line 2: DB_PASS": {".env": "APP_ENV=dev", ".dev.env": "\nDB_PASS=a$UNSET_TAIL"},
		"APP_ENV names a file":       {".env": "APP_ENV=/../../other"},
		"/.env: is a directory":      {".env/inner": ""},
	} {
		if _, err := config.Load(dirOf(t, files)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnOverlayInAnotherLetterCaseIsNeverSkipped(t *testing.T) {
	c, err := config.Load(dirOf(t, map[string]string{".env": "APP_ENV=PROD", ".prod.env": "Z_A=1"}))
	loaded := err == nil && c.Get("Z_A") == "1" // where the file system ignores case
	if !loaded && (err == nil || !strings.Contains(err.Error(), "APP_ENV differs in letter case from the file .prod.env")) {
		t.Errorf("got %v", err)
	}
}

func TestTheExamplesFileLoads(t *testing.T) {
	t.Setenv("HTTP_PORT", "")
	if got := load(t, filepath.Join("..", "configs")).Get("HTTP_PORT"); got != "9090" {
		t.Errorf("HTTP_PORT = %q", got)
	}
}

func TestFromMapHoldsACopyAndNothingElse(t *testing.T) {
	t.Setenv("Z_PROCESS", "1")
	values := map[string]string{"B": "2", "A": "1", "EMPTY": ""}
	c := config.FromMap(values)
	values["A"] = "changed"
	if c.Get("A") != "1" || c.Get("Z_PROCESS") != "" || !slices.Equal(c.Keys(), []string{"A", "B"}) {
		t.Errorf("A = %q, keys %v", c.Get("A"), c.Keys())
	}
}

func checkLookUp[T comparable](t *testing.T, lookUp func(*config.Config, string, T) (T, error), fallback T, good map[string]T, bad ...string) {
	t.Helper()
	read := func(text string) (T, error) {
		return lookUp(config.FromMap(map[string]string{"KEY": text}), "KEY", fallback)
	}
	good[""] = fallback
	for text, want := range good {
		if got, err := read(text); got != want || err != nil {
			t.Errorf("%q read as %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range bad {
		got, err := read(text)
		if got != fallback || err == nil || !strings.HasPrefix(err.Error(), "KEY must be ") || strings.Contains(err.Error(), text) {
			t.Errorf("%q read as %v, %v; want the fallback and an error that names only the key", text, got, err)
		}
	}
}

func TestTypedLookUps(t *testing.T) {
	checkLookUp(t, (*config.Config).Int, 7, map[string]int{"-3": -3, "010": 10}, "1.5", "1,000", "99999999999999999999")
	checkLookUp(t, (*config.Config).Bool, true, map[string]bool{"OFF": false, "1": true}, "maybe")
	checkLookUp(t, (*config.Config).Float, 0.5, map[string]float64{" 1e-3": 0.001}, "0,75", "NaN", "Inf")
	checkLookUp(t, (*config.Config).Duration, time.Second, map[string]time.Duration{"1m30s": 90 * time.Second}, "900", "2d")
}

func TestPrintingShowsNoValue(t *testing.T) {
	c := config.FromMap(map[string]string{"PASSWORD": "s3cr3t"})
	type holder struct {
		byValue   config.Config
		byPointer *config.Config
	}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		if text := fmt.Sprintf(strings.Repeat(verb, 3), c, *c, holder{*c, c}); strings.Contains(text, "s3cr3t") {
			t.Errorf("%s printed %s", verb, text)
		}
	}
}

func ExampleConfig() {
	c := config.FromMap(map[string]string{"REGIONS": "eu, us,", "QUEUE": "orders", "DB_USER": " "})
	fmt.Printf("%q\n", c.List("REGIONS"))
	fmt.Println(c.String("QUEUE", "default"), c.String("TOPIC", "default"))
	fmt.Println(c.Require("QUEUE"))
	fmt.Println(c.Require("DB_URL", "QUEUE", "DB_USER", "DB_URL"))
	// Output:
	// ["eu" "us"]
	// orders default
	// <nil>
	// required configuration is not set: DB_URL, DB_USER
}
