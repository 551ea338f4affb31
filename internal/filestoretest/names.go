package filestoretest

import (
	"context"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"github.com/zero/zero/filestore"
)

func testMissing(f *Fixture) {
	f.Put("dir/file", "x")
	for _, name := range []string{"none", "dir", "dir/none", "dir/file/below", "DIR/file", "dir/FILE"} {
		_, err := f.Store.Open(f.Context(), name)
		f.wantError(err, fs.ErrNotExist)
		_, err = f.Store.Stat(f.Context(), name)
		f.wantError(err, fs.ErrNotExist)
		f.wantError(f.Store.Delete(f.Context(), name), fs.ErrNotExist)
		f.WantStatus(http.StatusNotFound, http.MethodGet, name)
		f.WantStatus(http.StatusNotFound, http.MethodDelete, name)
	}
	f.WantContent("dir/file", "x")
}

func testNames(f *Fixture) {
	names := []string{
		"a b+c", "100%", "%2e%2e/x", "q?x=1&y#z", `<'">`, "a:b*c|d", "naïve/日本語/😀", "main.go", "index.html", "a..b", "~$;=@,",
		strings.Repeat("n", 255), strings.Repeat(strings.Repeat("s", 204)+"/", 4) + strings.Repeat("s", 204), strings.Repeat("d/", 15) + "d",
	}
	for _, name := range names {
		f.Put(name, name)
	}
	slices.Sort(names)
	if got := f.Names("", ""); !slices.Equal(got, names) {
		f.Errorf("listed %q, want %q", got, names)
	}
	for _, name := range names {
		f.WantContent(name, name)
		f.Must(f.Store.Delete(f.Context(), name))
	}
	if left := f.Names("", ""); left != nil {
		f.Errorf("%q are left", left)
	}
}

func testInvalidNames(f *Fixture) {
	for _, name := range []string{
		"", ".", "..", "../x", "a/../b", "/a", "a/", "a//b", ".env", "a/.git/b", `a\b`, "a\x00", "a\nb", "\xff", "a\uffff", " a", "a ", "a.",
		"a/xl.meta", "a__XLDIR__", strings.Repeat("n", 256), strings.Repeat(strings.Repeat("s", 204)+"/", 5) + "s", strings.Repeat("d/", 16) + "d",
	} {
		_, err := f.Store.Put(f.Context(), name, strings.NewReader("x"))
		f.wantError(err, filestore.ErrInvalidName)
		_, err = f.Store.Open(f.Context(), name)
		f.wantError(err, filestore.ErrInvalidName)
		f.wantError(f.Store.Delete(f.Context(), name), filestore.ErrInvalidName)
	}
	f.wantError(lastListError(f.Context(), f.Store, "../"), filestore.ErrInvalidName)
	for _, method := range []string{http.MethodGet, http.MethodPut, http.MethodDelete} {
		f.WantStatus(http.StatusBadRequest, method, ".env")
	}
}

func testConflicts(f *Fixture) {
	f.Put("a/b/c", "x")
	for _, name := range []string{"a", "a/b", "a/b/c/d", "a/b/c/d/e"} {
		f.WantStatus(http.StatusConflict, http.MethodPut, name)
	}
	f.WantContent("a/b/c", "x")
	f.Must(f.Store.Delete(f.Context(), "a/b/c"))
	f.Put("a", "now a file")
	f.Must(f.Store.Delete(f.Context(), "a"))
	f.Put("a/b", "a directory again")
	if left := f.Leftovers(); left != 0 {
		f.Errorf("%d leftovers", left)
	}
}

func testList(f *Fixture) {
	names := []string{"B", "a b", "a-b/c", "a.txt", "a/b-c", "a/b/c", "a/b/d", "a/b0", "a0", "ab/c", "c", "é"}
	for _, name := range slices.Backward(names) {
		f.Put(name, "x")
	}
	for _, prefix := range []string{"", "a", "a.", "a/", "a/b", "a/b/", "a/b/c", "a/b/c/", "b", "c", "none/"} {
		for _, after := range append([]string{"", "a", "a/b", "a/b/c/d", "z"}, names...) {
			want := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasPrefix(name, prefix) || name <= after })
			if got := f.Names(prefix, after); !slices.Equal(got, want) {
				f.Errorf("ListAfter(%q, %q) = %q, want %q", prefix, after, got, want)
			}
		}
	}
	for info, err := range f.Store.List(f.Context(), "a/") {
		f.Must(err)
		if stat, err := f.Store.Stat(f.Context(), info.Name); stat != info {
			f.Errorf("listed %v, but Stat = %v, %v", info, stat, err)
		}
		break
	}

	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	var last error
	for _, last = range f.Store.List(ctx, "") {
		cancel()
	}
	f.wantError(last, context.Canceled)
}

func lastListError(ctx context.Context, store *filestore.Store, prefix string) (last error) {
	for _, err := range store.List(ctx, prefix) {
		last = err
	}
	return last
}
