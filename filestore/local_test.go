package filestore_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/zero/zero/filestore"
	"github.com/zero/zero/internal/filestoretest"
	"github.com/zero/zero/zerotest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func setUp(root string) filestoretest.Setup {
	return filestoretest.Setup{
		Backend:  filestore.Local(),
		Settings: map[string]string{"FILE_STORE_ROOT": root},
		Leftovers: func() int {
			entries, _ := os.ReadDir(filepath.Join(root, ".zero-tmp"))
			return len(entries)
		},
	}
}

func start(t *testing.T) (f *filestoretest.Fixture, root string) {
	root = filepath.Join(t.TempDir(), "root")
	f = filestoretest.New(t, setUp(root))
	f.App.Start()
	return f, root
}

func TestContract(t *testing.T) {
	filestoretest.Run(t, func(t *testing.T) filestoretest.Setup { return setUp(t.TempDir()) })
}

func TestLinksAreNotFollowed(t *testing.T) {
	f, root := start(t)
	outside := t.TempDir()
	f.Must(os.WriteFile(filepath.Join(outside, "file"), []byte("outside"), 0o600))
	f.Must(os.Symlink(outside, filepath.Join(root, "dir")))
	f.Must(os.Symlink(filepath.Join(outside, "file"), filepath.Join(root, "link")))
	for _, name := range []string{"link", "dir/file"} {
		f.WantStatus(http.StatusNotFound, http.MethodGet, name)
		f.WantStatus(http.StatusNotFound, http.MethodDelete, name)
	}
	if names := append(f.Names("", ""), f.Names("dir/", "")...); names != nil {
		t.Errorf("listed %q", names)
	}
	f.WantStatus(http.StatusConflict, http.MethodPut, "dir/file")
	f.Put("link", "inside")
	if got, err := os.ReadFile(filepath.Join(outside, "file")); string(got) != "outside" {
		t.Errorf("the file outside holds %q, %v", got, err)
	}
}

func TestALostRootIsUnavailable(t *testing.T) {
	f, root := start(t)
	f.Must(os.RemoveAll(root))
	for _, method := range []string{http.MethodGet, http.MethodPut, http.MethodDelete} {
		f.WantStatus(http.StatusServiceUnavailable, method, "file")
	}
	var last error
	for _, err := range f.Store.List(t.Context(), "") {
		last = err
	}
	if status := f.App.Call(http.MethodGet, "/.well-known/health", nil).Status; status != http.StatusServiceUnavailable || last == nil {
		t.Errorf("health answered %d, and a listing %v", status, last)
	}
}

func TestWhatACrashLeftIsCleared(t *testing.T) {
	root := t.TempDir()
	f := filestoretest.New(t, setUp(root))
	abandoned, inProgress := filepath.Join(root, ".zero-tmp", "old"), filepath.Join(root, ".zero-tmp", "new")
	f.Must(os.MkdirAll(filepath.Join(root, "a/b/c"), 0o700))
	f.Must(os.Mkdir(filepath.Dir(abandoned), 0o700))
	f.Must(os.WriteFile(abandoned, nil, 0o600))
	f.Must(os.WriteFile(inProgress, nil, 0o600))
	f.Must(os.Chtimes(abandoned, time.Time{}, time.Now().Add(-2*time.Hour)))
	f.App.Start()
	f.Put("a", "in place of empty directories")
	if left, _ := filepath.Glob(filepath.Join(root, ".zero-tmp", "*")); !slices.Equal(left, []string{inProgress}) {
		t.Errorf("%q are left", left)
	}
}

func TestDeleteRemovesEmptyDirectories(t *testing.T) {
	f, root := start(t)
	f.Put("a/b/c", "x")
	f.Must(f.Store.Delete(t.Context(), "a/b/c"))
	if _, err := os.Stat(filepath.Join(root, "a")); !os.IsNotExist(err) {
		t.Errorf("the directory is left: %v", err)
	}
}

func TestARootThatIsAFileFailsStartUp(t *testing.T) {
	app := zerotest.NewApp(t, map[string]string{"FILE_STORE_ROOT": "local_test.go"})
	if _, err := filestore.Open(app.App, filestore.Local()); err != nil {
		t.Fatal(err)
	}
	if err := app.App.Start(t.Context()); err == nil || !strings.Contains(err.Error(), "FILE_STORE_ROOT") {
		t.Errorf("got %v", err)
	}
}
