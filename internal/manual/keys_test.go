package manual

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zero/zero/zerotest"
)

const servicePrefix = "SERVICE_<NAME>_"

// documented returns each key of the table with its default.
func documented(t *testing.T) map[string]string {
	defaults := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`.*?`) \\|(.*?)\\|").FindAllStringSubmatch(read(t, "docs/keys.md"), -1) {
		for key := range strings.SplitSeq(row[1], ", ") {
			defaults[strings.Trim(key, "`")] = strings.Trim(row[2], " `")
		}
	}
	return defaults
}

// inCode returns the keys that the product's source spells out.
func inCode(t *testing.T) []string {
	spelled := regexp.MustCompile(`(exporterKey\(r, |\bkey[A-Z]\w* += )"([A-Z0-9_]+)"|"([A-Z][A-Z0-9]*(?:_[A-Z][A-Z0-9]*)+|GOGC)"`)
	var keys []string
	for _, dir := range []string{".", "config", "logger", "service", "redisstore", "internal/redisconn", "middleware", "health", "static", "metrics", "internal/tracing", "internal/httpclient"} {
		entries, err := os.ReadDir(filepath.Join(root, dir))
		if err != nil {
			t.Fatal(err)
		}
		for _, entry := range entries {
			if !strings.HasSuffix(entry.Name(), ".go") || strings.HasSuffix(entry.Name(), "_test.go") {
				continue
			}
			for _, match := range spelled.FindAllStringSubmatch(read(t, filepath.Join(dir, entry.Name())), -1) {
				switch {
				case strings.HasPrefix(match[1], "exporterKey"):
					keys = append(keys, "OTEL_EXPORTER_OTLP_"+match[2])
				case match[1] != "" && dir == "service":
					keys = append(keys, servicePrefix+match[2])
				default:
					keys = append(keys, match[2]+match[3])
				}
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func TestTheTableOfKeysIsTheCodes(t *testing.T) {
	table, code := documented(t), inCode(t)
	for _, key := range code {
		if _, ok := table[key]; !ok {
			t.Errorf("docs/keys.md lacks %s", key)
		}
	}
	for key := range maps.Keys(table) {
		if !slices.Contains(code, key) {
			t.Errorf("docs/keys.md has %s, which the code does not read", key)
		}
	}
}

func TestTheTableGivesAServiceTheDefaultsInEffect(t *testing.T) {
	app := zerotest.NewApp(t, map[string]string{"LOG_FORMAT": "json"})
	before := app.Logs()
	app.FakeService("any")
	var inEffect map[string]string
	if err := json.Unmarshal([]byte(strings.TrimPrefix(app.Logs(), before)), &inEffect); err != nil {
		t.Fatal(err)
	}
	for key, want := range documented(t) {
		if name, ok := strings.CutPrefix(key, servicePrefix); ok && inEffect[strings.ToLower(name)] != want {
			t.Errorf("%s is %q by default, and docs/keys.md says %q", key, inEffect[strings.ToLower(name)], want)
		}
	}
}
