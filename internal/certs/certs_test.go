package certs_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/zero/zero/internal/certs"
	"github.com/zero/zero/internal/certs/certtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	must(t, err)
	return string(content)
}

func write(t *testing.T, content string) (file string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "file.pem")
	must(t, os.WriteFile(file, []byte(content), 0o600))
	return file
}

func watch(t *testing.T, certFile, keyFile string) (*certs.Watcher[*tls.Certificate], *[]error) {
	t.Helper()
	var reported []error
	watcher, err := certs.Watch(
		func() (*tls.Certificate, error) { return certs.LoadPair(certFile, keyFile) },
		func(err error) { reported = append(reported, err) }, certFile, keyFile)
	must(t, err)
	return watcher, &reported
}

func TestARenewalShowsAfterASecondAndOnlyWhenWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca := certtest.NewCA(t)
		old, renewed := ca.Issue(t, "old"), ca.Issue(t, "renewed")
		watcher, reported := watch(t, old.CertFile, old.KeyFile)
		first := watcher.Get()
		expectFirst := func(when string, errors int) {
			t.Helper()
			for range 3 {
				time.Sleep(time.Second)
				if watcher.Get() != first {
					t.Fatalf("the value changed %s", when)
				}
			}
			if len(*reported) != errors {
				t.Fatalf("%s: want %d errors, got %v", when, errors, *reported)
			}
		}
		expectFirst("with the files untouched", 0)
		must(t, os.WriteFile(old.CertFile, []byte(read(t, renewed.CertFile)), 0o600))
		expectFirst("with only the certificate renewed", 1)
		must(t, os.Remove(old.KeyFile))
		expectFirst("with the key missing", 2)

		renewed.Overwrite(t, old)
		if watcher.Get() != first {
			t.Error("the files were read twice in one second")
		}
		time.Sleep(time.Second)
		if name := watcher.Get().Leaf.Subject.CommonName; name != "renewed" {
			t.Errorf("serving %q", name)
		}
	})
}

func TestASwappedSymlinkIsARenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca, data := certtest.NewCA(t), filepath.Join(t.TempDir(), "..data")
		must(t, os.Symlink(filepath.Dir(ca.Issue(t, "old").CertFile), data))
		watcher, _ := watch(t, filepath.Join(data, "cert.pem"), filepath.Join(data, "key.pem"))
		must(t, os.Symlink(filepath.Dir(ca.Issue(t, "renewed").CertFile), data+"_tmp"))
		must(t, os.Rename(data+"_tmp", data))
		time.Sleep(time.Second)
		if name := watcher.Get().Leaf.Subject.CommonName; name != "renewed" {
			t.Errorf("serving %q", name)
		}
	})
}

func TestWatchFailsIfTheFirstLoadDoes(t *testing.T) {
	if _, err := certs.Watch(func() (int, error) { return 0, os.ErrInvalid }, nil); !errors.Is(err, os.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestFilesSavedOnWindowsLoad(t *testing.T) {
	ca := certtest.NewCA(t)
	leaf := ca.Issue(t, "leaf")
	notepad := func(file string) string { return "\uFEFF" + strings.ReplaceAll(read(t, file), "\n", "\r\n") }
	wideKey, err := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(notepad(leaf.KeyFile))
	must(t, err)
	pair, err := certs.LoadPair(write(t, notepad(leaf.CertFile)+notepad(ca.File)), write(t, wideKey))
	must(t, err)
	if len(pair.Certificate) != 2 {
		t.Errorf("the chain has %d certificates, want 2", len(pair.Certificate))
	}
	roots := x509.NewCertPool()
	must(t, certs.AddRoots(roots, write(t, notepad(ca.File))))
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots})
	must(t, err)
}

func TestErrorsSayWhichFileIsAtFaultAndWhy(t *testing.T) {
	ca := certtest.NewCA(t)
	leaf, missing := ca.Issue(t, "leaf"), filepath.Join(t.TempDir(), "missing.pem")
	key := read(t, leaf.KeyFile)
	pair := func(certFile, keyFile string) error {
		_, err := certs.LoadPair(certFile, keyFile)
		return err
	}
	for _, c := range []struct {
		err, kind error
		text      string
	}{
		{pair(missing, leaf.KeyFile), certs.ErrCertFile, `missing.pem" cannot be read`},
		{pair(leaf.CertFile, missing), certs.ErrKeyFile, `missing.pem" cannot be read`},
		{pair(leaf.KeyFile, leaf.CertFile), certs.ErrCertFile, "holds no PEM certificate"},
		{pair(leaf.CertFile, leaf.CertFile), certs.ErrKeyFile, "holds no PEM private key"},
		{pair(ca.File, leaf.KeyFile), certs.ErrKeyFile, "does not fit"},
		{pair(write(t, read(t, leaf.CertFile)+read(t, ca.File)[:100]), leaf.KeyFile), certs.ErrCertFile, "cut short"},
		{pair(leaf.CertFile, write(t, strings.ReplaceAll(key, "PRIVATE", "ENCRYPTED PRIVATE"))), certs.ErrKeyFile, "passphrase"},
		{pair(leaf.CertFile, key), certs.ErrKeyFile, "not its content"},
		{certs.AddRoots(x509.NewCertPool(), write(t, "")), certs.ErrCAFile, "holds no PEM certificate"},
		{certs.AddRoots(x509.NewCertPool(), write(t, strings.ReplaceAll(key, "PRIVATE KEY", "CERTIFICATE"))), certs.ErrCAFile, "bad certificate"},
	} {
		if !errors.Is(c.err, c.kind) || !strings.Contains(c.err.Error(), c.text) || strings.Contains(c.err.Error(), strings.Split(key, "\n")[2]) {
			t.Errorf("got %v; want a fault of the %v with %q", c.err, c.kind, c.text)
		}
	}
}
