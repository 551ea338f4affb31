package manual

import (
	"fmt"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	root   = "../.."
	module = "github.com/zero/zero"
)

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Env = dir, append(os.Environ(), env...)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output)
}

func pages(t *testing.T) []string {
	names := []string{"README.md", "CONTRIBUTING.md", "bench/README.md", "interop/README.md"}
	entries, err := os.ReadDir(filepath.Join(root, "docs"))
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".md") {
			names = append(names, "docs/"+entry.Name())
		}
	}
	return names
}

// A block is fenced code, with the line of the page at which it starts.
type block struct {
	line int
	code string
}

func blocks(page, language string) (found []block) {
	for _, at := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatchIndex(page, -1) {
		found = append(found, block{1 + strings.Count(page[:at[2]], "\n"), page[at[2]:at[3]]})
	}
	return found
}

// A block is a whole file, declarations, or statements that may use app, ctx
// and svc. Those of one page share a package, and imports are supplied.
func TestEveryGoBlockCompiles(t *testing.T) {
	t.Parallel()
	own := publicPackages(t)
	scratch, replace, packages := t.TempDir(), []string{}, map[string]bool{}
	for _, name := range pages(t) {
		for _, b := range blocks(read(t, name), "go") {
			dir := "snippets/" + strings.ToLower(strings.TrimSuffix(path.Base(name), ".md"))
			source := fmt.Sprintf("//line %s:%d\n%s", name, b.line, b.code)
			if strings.HasPrefix(b.code, "package ") {
				dir += fmt.Sprint(b.line)
			} else {
				if _, err := parser.ParseFile(token.NewFileSet(), "", "package p\n"+b.code, 0); err != nil || strings.HasPrefix(b.code, "var ") && !strings.Contains(b.code, "\nfunc ") {
					source = "func _(app *zero.App, ctx *zero.Context, svc *service.Client) error {\n{\n" + source + "}\nreturn nil\n}\n"
				}
				source = "package snippets\n" + importsFor(source, own) + source
			}
			virtual, err := filepath.Abs(filepath.Join(dir, fmt.Sprintf("line%d.go", b.line)))
			if err != nil {
				t.Fatal(err)
			}
			actual := filepath.Join(scratch, fmt.Sprint(len(replace), ".go"))
			write(t, actual, source)
			replace, packages["./"+dir] = append(replace, fmt.Sprintf("%q:%q", virtual, actual)), true
		}
	}
	if len(replace) < 20 {
		t.Fatalf("found only %d blocks", len(replace))
	}
	overlay := filepath.Join(scratch, "overlay.json")
	write(t, overlay, `{"Replace":{`+strings.Join(replace, ",")+`}}`)
	args := []string{"build", "-overlay", overlay}
	for dir := range packages {
		args = append(args, dir)
	}
	run(t, ".", nil, "go", args...)
}

// publicPackages lists those that users can import.
func publicPackages(t *testing.T) []string {
	return slices.DeleteFunc(strings.Fields(run(t, root, nil, "go", "list", "./...")), func(pkg string) bool {
		return strings.Contains(pkg, "/internal/") || strings.Contains(pkg, "/cmd/")
	})
}

func importsFor(source string, own []string) (imports string) {
	code := regexp.MustCompile("(?m)\"(?:[^\"\\\\\n]|\\\\.)*\"|`[^`]*`|//.*$").ReplaceAllString(source, "")
	for _, pkg := range append(slices.Clip(own), []string{
		"bytes", "context", "crypto/hmac", "crypto/sha256", "encoding/hex", "database/sql", "embed", "encoding/json", "errors", "fmt", "io", "io/fs", "log", "mime/multipart",
		"net", "net/http", "net/http/httptest", "net/url", "os", "strconv", "strings", "testing", "time",
		"github.com/coder/websocket", "github.com/coder/websocket/wsjson", "github.com/google/uuid", "go.uber.org/zap",
		"github.com/prometheus/client_golang/prometheus", "github.com/prometheus/client_golang/prometheus/promauto",
		"go.opentelemetry.io/otel/trace", "go.uber.org/zap/zapcore", "log/slog",
	}...) {
		used := regexp.MustCompile(`(?:^|[^\w.])` + path.Base(pkg) + `\.[A-Z]`).MatchString(code)
		if used && !strings.Contains(source, fmt.Sprintf("%q\n", pkg)) {
			imports += fmt.Sprintf("import %q\n", pkg)
		}
	}
	return imports
}

func TestEveryPageIsListedInTheReadme(t *testing.T) {
	readme := read(t, "README.md")
	for _, name := range pages(t) {
		if path.Dir(name) == "docs" && !strings.Contains(readme, "]("+name+")") {
			t.Errorf("README.md has no link to %s", name)
		}
	}
}

func TestEveryDependencyHasItsReason(t *testing.T) {
	architecture := read(t, "docs/architecture.md")
	direct := regexp.MustCompile(`(?m)^(?:\t|require )(\S+) v\S+$`).FindAllStringSubmatch(read(t, "go.mod"), -1)
	if len(direct) == 0 {
		t.Fatal("found no dependency in go.mod")
	}
	for _, dependency := range direct {
		if !strings.Contains(architecture, "`"+dependency[1]+"`") {
			t.Errorf("docs/architecture.md does not list %s", dependency[1])
		}
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	t.Parallel()
	notInAnchor := regexp.MustCompile(`[^\w -]`)
	for _, name := range pages(t) {
		prose := regexp.MustCompile("(?ms)^```.*?^```|`[^`\n]*`").ReplaceAllString(read(t, name), "")
		for _, link := range regexp.MustCompile(`\]\(([^):]+)\)`).FindAllStringSubmatch(prose, -1) {
			file, anchor, _ := strings.Cut(link[1], "#")
			target := path.Join(path.Dir(name), file)
			if file == "" {
				target = name
			}
			if _, err := os.Stat(filepath.Join(root, target)); err != nil {
				t.Errorf("%s links to %s: %v", name, link[1], err)
			} else if anchor != "" {
				headings := strings.ReplaceAll(strings.ToLower(notInAnchor.ReplaceAllString(
					strings.Join(regexp.MustCompile(`(?m)^#+ .*`).FindAllString(read(t, target), -1), "_"), "")), " ", "-")
				if !strings.Contains(headings+"_", "-"+anchor+"_") {
					t.Errorf("%s links to %s, which is no heading", name, link[1])
				}
			}
		}
	}
}
