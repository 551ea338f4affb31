package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/zero/zero/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantKeys(t *testing.T, c *config.Config, want map[string]string) {
	t.Helper()
	for key, value := range want {
		if got := c.Get(key); got != value {
			t.Errorf("%s = %q, want %q", key, got, value)
		}
	}
}

func TestSecretsRankBelowTheProcessAndAboveTheFiles(t *testing.T) {
	secrets := dirOf(t, map[string]string{"Z_A": "secret", "Z_B": "secret", "Z_C": "\n", "Z_EMPTY": "", "z_pass": "p$Z_A #'\n", "APP_ENV": "dev"})
	dir := dirOf(t, map[string]string{
		".env":     "Z_A=base\nZ_C=base\nZ_PASS=base\nZ_URL=postgres://app:${Z_PASS}@db/$Z_A$Z_EMPTY",
		".dev.env": "Z_B=overlay\nZ_D=$Z_B",
	})
	t.Setenv("SECRETS_DIR", secrets)
	t.Setenv("Z_A", "process")
	t.Setenv("Z_B", "")
	c := load(t, dir)
	wantKeys(t, c, map[string]string{"Z_A": "process", "Z_B": "secret", "Z_C": "base", "Z_D": "secret", "Z_URL": "postgres://app:p$Z_A #'@db/process"})
	if files := c.Files(); len(files) != 3 || files[2] != (config.File{Path: secrets, Found: true}) {
		t.Errorf("the files are %v", files)
	}
}

func TestEitherFileMayNameTheSecretsDirectory(t *testing.T) {
	const uses = "APP_ENV=dev\nZ_URL=app:${Z_PASS}@db\n"
	names := fmt.Sprintf("SECRETS_DIR='%s'\n", dirOf(t, map[string]string{"Z_PASS": "hunter2"}))
	for _, files := range []map[string]string{{".env": uses + names}, {".env": uses + "SECRETS_DIR=nowhere", ".dev.env": names}} {
		wantKeys(t, load(t, dirOf(t, files)), map[string]string{"Z_URL": "app:hunter2@db"})
	}
}

func TestSecretFilesReadAsToolsWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"pw": "pw", "pw\n": "pw", "pw\r\n": "pw", "pw\n\n": "pw", "\uFEFFpw\r\n": "pw", "\xff\xfep\x00w\x00\r\x00\n\x00": "pw",
		" p w ": " p w ", "pw \r\n": "pw", "\n  \npw\n  ": "pw", " a \n b\n": " a \n b",
		`"a\n$B" # c`: `"a\n$B" # c`, "BEGIN\r\n\r\né\r\nEND\r\n": "BEGIN\n\né\nEND",
	} {
		t.Setenv("SECRETS_DIR", dirOf(t, map[string]string{"z-db.pass": text}))
		wantKeys(t, load(t, t.TempDir()), map[string]string{"Z_DB_PASS": want, "z-db.pass": want})
	}
}

func TestAKubernetesVolumeIsRead(t *testing.T) {
	secrets := dirOf(t, map[string]string{"..2027_01_02/Z_PASS": "hunter2", "kubernetes.io/Z_TOKEN": "x", ".Z_PASS.swp": "\x00"})
	must(t, os.Symlink("..2027_01_02", filepath.Join(secrets, "..data")))
	must(t, os.Symlink("..data/Z_PASS", filepath.Join(secrets, "Z_PASS")))
	before := load(t, t.TempDir()).Keys()
	t.Setenv("SECRETS_DIR", secrets)
	c := load(t, t.TempDir())
	wantKeys(t, c, map[string]string{"Z_PASS": "hunter2"})
	if added := slices.DeleteFunc(c.Keys(), func(key string) bool { return slices.Contains(before, key) }); !slices.Equal(added, []string{"SECRETS_DIR", "Z_PASS"}) {
		t.Errorf("the new keys are %v", added)
	}
}

func TestAKubernetesUpdateNeverMixesTwoVersions(t *testing.T) {
	secrets, empty := t.TempDir(), t.TempDir()
	at := func(name string) string { return filepath.Join(secrets, name) }
	publish := func(version int) error {
		name := fmt.Sprint("..", version)
		return errors.Join(
			os.CopyFS(at(name), fstest.MapFS{"Z_USER": {Data: []byte(name)}, "Z_PASS": {Data: []byte(name)}}),
			os.Symlink(name, at("..data_tmp")), os.Rename(at("..data_tmp"), at("..data")),
		)
	}
	must(t, errors.Join(publish(0), os.Symlink("..data/Z_USER", at("Z_USER")), os.Symlink("..data/Z_PASS", at("Z_PASS"))))
	t.Setenv("SECRETS_DIR", secrets)
	done := make(chan error, 1)
	go func() {
		var err error
		for version := 1; version < 200 && err == nil; version++ {
			err = publish(version)
		}
		done <- err
	}()
	defer func() { must(t, <-done) }()
	for len(done) == 0 {
		if c := load(t, empty); c.Get("Z_USER") != c.Get("Z_PASS") {
			t.Fatalf("the user is of %s, and the password of %s", c.Get("Z_USER"), c.Get("Z_PASS"))
		}
	}
}

func TestBadSecretsAreRefusedWithoutBeingQuoted(t *testing.T) {
	wantError := func(secrets, envFile, want string) {
		t.Helper()
		_, err := config.Load(dirOf(t, map[string]string{".env": envFile + "\nSECRETS_DIR='" + secrets + "'"}))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("got %v, want %q and no value", err, want)
		}
	}
	for want, files := range map[string]map[string]string{
		"SECRETS_DIR: big: is larger than 1 MiB": {"big": strings.Repeat("s3cr3t", 200_000)},
		"SECRETS_DIR: wide: holds NUL bytes":     {"wide": "s3cr3t\x00"},
		"SECRETS_DIR: old: is not valid UTF-8":   {"old": "s3cr3t\xe9"},
		"Z_A and z-a both set Z_A":               {"Z_A": "s3cr3t", "z-a": "s3cr3t2"},
		"SECRETS_DIR must not depend":            {"SECRETS_DIR": "s3cr3t"},
	} {
		wantError(dirOf(t, files), "", want)
	}
	secrets := dirOf(t, map[string]string{"s3cr3t": ""})
	wantError(secrets+"/s3cr3t-missing", "Z_A=$Z_PASS", "SECRETS_DIR: no such file or directory")
	wantError(secrets+"/s3cr3t", "", "SECRETS_DIR: not a directory")
	wantError(secrets, "Z_A=$Z_PASS", "line 1: Z_A has a $ before a name that is not set")
	wantError(secrets, "Z_A=$Z_PASS\nZ_B='s3cr3t'x", "line 2: Z_B has text after")
	must(t, os.Symlink("gone", filepath.Join(secrets, "Z_LINK")))
	wantError(secrets, "", "SECRETS_DIR: Z_LINK: no such file or directory")
	if os.Geteuid() > 0 { // root reads anything
		secrets = dirOf(t, map[string]string{"Z_PASS": "s3cr3t"})
		must(t, os.Chmod(filepath.Join(secrets, "Z_PASS"), 0))
		wantError(secrets, "", "SECRETS_DIR: Z_PASS: permission denied")
	}
}
