package filestore

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func startLocal(t *testing.T, names ...string) *local {
	l := &local{dir: t.TempDir(), listBatch: 3}
	if err := l.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.root.Close() })
	for _, name := range names {
		if err := l.Put(t.Context(), name, strings.NewReader("")); err != nil {
			t.Fatal(err)
		}
	}
	return l
}

func TestListSortsAcrossBatches(t *testing.T) {
	var want, got []string
	for i := range 6 {
		want = append(want, fmt.Sprint(i, "-"), fmt.Sprint(i, "/a"), fmt.Sprint(i, "0"))
	}
	for info, err := range startLocal(t, want...).List(t.Context(), "", "") {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, info.Name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCheckSpellingWantsTheExactName(t *testing.T) {
	l := startLocal(t, "dir/a")
	if same, other := l.checkSpelling("dir/a"), l.checkSpelling("dir/A"); same != nil || !isMissing(other) {
		t.Errorf("got %v and %v", same, other)
	}
}

func TestRemoveDirSparesAFile(t *testing.T) {
	if startLocal(t, "a").removeDir("a") {
		t.Error("it removed the file")
	}
}
