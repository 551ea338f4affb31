//go:build linux || darwin

package static

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A testSite is a Dir for tests on synctest's clock, which a socket would stop.
type testSite struct {
	*testing.T
	dir *Dir
}

func newTestSite(t *testing.T) testSite {
	dir, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return testSite{t, dir}
}

// write leaves the file with the same modification time at each call.
func (s testSite) write(name, text string) {
	path, fixed := filepath.Join(s.dir.path, name), time.Unix(1, 0)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
	if err := os.Chtimes(path, fixed, fixed); err != nil {
		s.Fatal(err)
	}
}

// rewrite waits for the file system's clock to move, as it has for any settled file.
func (s testSite) rewrite(name, text string) {
	for before := s.version(name); s.version(name) == before; {
		s.write(name, text)
	}
}

func (s testSite) version(name string) version {
	info, err := os.Stat(filepath.Join(s.dir.path, name))
	if err != nil {
		s.Fatal(err)
	}
	return versionOf(info)
}

// settle moves synctest's clock well past the file system's.
func (s testSite) settle(name string) {
	time.Sleep(time.Until(time.Unix(0, s.version(name).inode.changed).Add(time.Hour)))
}

func (s testSite) get(name string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	if err := s.dir.Serve(w, httptest.NewRequest(http.MethodGet, "/"+name, nil)); err != nil {
		s.Fatal(err)
	}
	return w
}

func TestASettledFileIsReadOnceUntilItChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestSite(t)
		s.write("small", "old")
		s.write("large", strings.Repeat("a", maxCachedFileBytes+1))
		s.settle("large")
		s.get("small")
		first, _ := s.dir.files.get("/small")
		s.get("small")
		if second, _ := s.dir.files.get("/small"); first == nil || second != first {
			t.Error("the file was read again")
		}
		s.rewrite("small", "new")
		if got := s.get("small").Body.String(); got != "new" {
			t.Errorf("got %s", got)
		}

		etag := s.get("large").Header().Get("Etag")
		if cached, _ := etags.get(s.version("large")); cached != etag {
			t.Errorf("the cache has the ETag %s, want %s", cached, etag)
		}
		s.rewrite("large", strings.Repeat("b", maxCachedFileBytes+1))
		if s.get("large").Header().Get("Etag") == etag {
			t.Error("the changed file kept its ETag")
		}
	})
}

func TestOnlyHeavyLoadSkipsTheDiskAndOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestSite(t)
		for _, c := range []struct {
			gap  time.Duration
			want string
		}{{2 * time.Millisecond, "new"}, {0, "old"}} {
			s.write("a", "old")
			for range 2 * checksPerPeriod {
				s.get("a")
				time.Sleep(c.gap)
			}
			s.write("a", "new")
			if got := s.get("a").Body.String(); got != c.want {
				t.Errorf("with requests %v apart: got %s", c.gap, got)
			}
			time.Sleep(checkPeriod)
			if got := s.get("a").Body.String(); got != "new" {
				t.Errorf("a period later: got %s", got)
			}
		}
	})
}

func TestTheFilesInMemoryStayWithinTheCapacity(t *testing.T) {
	const size, fitting = 10 << 10, 4
	s := newTestSite(t)
	s.dir.files.capacity = (fitting + 1) * size
	for i := range 5 * fitting {
		name := strconv.Itoa(i % (2 * fitting))
		s.write(name, strings.Repeat(name, size))
		if got := s.get(name).Body.String(); got != strings.Repeat(name, size) {
			t.Fatalf("%s: got %.20s", name, got)
		}
	}
	if n := len(s.dir.files.entries); n != fitting {
		t.Errorf("%d files are kept, want %d", n, fitting)
	}
}
