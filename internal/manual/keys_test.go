package manual

import (
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zero/zero/zerotest"
)

const servicePrefix = "SERVICE_<NAME>_"

// documented returns each environment variable with its default. The core's are
// in docs/keys.md, and an optional package's under that heading on its page.
func documented(t *testing.T) map[string]string {
	tables := read(t, "docs/keys.md")
	for _, name := range pages(t) {
		if _, section, ok := strings.Cut(read(t, name), "\n## Environment variables\n"); ok {
			section, _, _ = strings.Cut(section, "\n## ")
			tables += section
		}
	}
	defaults := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`.*?`) \\|(.*?)\\|").FindAllStringSubmatch(tables, -1) {
		for key := range strings.SplitSeq(row[1], ", ") {
			defaults[strings.Trim(key, "`")] = strings.Trim(row[2], " `")
		}
	}
	return defaults
}

// inCode returns the variables that the product's source spells out.
func inCode(t *testing.T) []string {
	spelled := regexp.MustCompile(`(exporterKey\(r, |\bkey[A-Z]\w* += )"([A-Z0-9_]+)"|"([A-Z][A-Z0-9]*(?:_[A-Z][A-Z0-9]*)+|GOGC)"`)
	var keys []string
	files := run(t, root, nil, "go", "list", "-f", "{{range .GoFiles}}{{$.ImportPath}}/{{.}} {{end}}", "./...")
	for file := range strings.FieldsSeq(strings.ReplaceAll(files, module+"/", "")) {
		dir := path.Dir(file)
		if strings.HasPrefix(dir, "cmd/") || strings.Contains(dir, "test") {
			continue
		}
		for _, match := range spelled.FindAllStringSubmatch(read(t, file), -1) {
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
	slices.Sort(keys)
	return slices.Compact(keys)
}

func TestTheTableOfKeysIsTheCodes(t *testing.T) {
	table, code := documented(t), inCode(t)
	for _, key := range code {
		if _, ok := table[key]; !ok {
			t.Errorf("the manual lacks %s", key)
		}
	}
	for key := range maps.Keys(table) {
		if !slices.Contains(code, key) {
			t.Errorf("the manual has %s, which the code does not read", key)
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
