package static

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/zero/zero/internal/content"
)

// maxLinks is how many symbolic links one name may pass through.
const maxLinks = 8

// wellKnown is the one directory with a leading dot that is meant for clients (RFC 8615).
const wellKnown = ".well-known/"

// ServeFile answers with the file name of fsys, by the rules of this package.
// The name may come straight from a request. If it is missing or refused,
// ServeFile writes nothing and returns an error that matches [fs.ErrNotExist].
// It also returns an error if the response was cut short.
//
// The files of fsys must implement [io.Seeker]. Links are checked before the
// file is opened, so for a directory in which others can make links meanwhile,
// pass [os.Root.FS] rather than [os.DirFS].
func ServeFile(w http.ResponseWriter, r *http.Request, fsys fs.FS, name string) error {
	if server, ok := fsys.(fileServer); ok {
		return server.ServeFile(w, r, name)
	}
	f, err := find(func(name string) (fs.File, error) { return openInside(fsys, name) }, name)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.serve(w, r)
}

// A fileServer is a file system with its own rules for names, validators and
// headers, as that of package filestore has.
type fileServer interface {
	ServeFile(w http.ResponseWriter, r *http.Request, name string) error
}

// A file is open and fit to serve.
type file struct {
	io.ReadSeekCloser
	name    string // as asked for, which a link's target may not be
	info    fs.FileInfo
	isIndex bool // it stands for its directory
}

func (f file) serve(w http.ResponseWriter, r *http.Request) error {
	v := versionOf(f.info)
	etag, err := v.etag(f)
	if err != nil {
		return fmt.Errorf("static: reading %s: %w", f.name, err)
	}
	validators := v.dates()
	validators.ETag = etag
	return content.Serve(w, r, f.name, validators, f.ReadSeekCloser)
}

type opener func(name string) (fs.File, error)

// find opens the file that name stands for.
func find(open opener, name string) (file, error) {
	name, wantsDirectory := strings.CutSuffix(strings.TrimPrefix(name, "/"), "/")
	if name != "" && !servable(name) || name == "" && wantsDirectory {
		return file{}, fs.ErrNotExist
	}
	if name != "" && !wantsDirectory {
		if f, err := openRegular(open, name); !errors.Is(err, errIsDirectory) {
			return f, err
		}
	}
	f, err := openRegular(open, path.Join(name, "index.html"))
	f.isIndex = true
	return f, err
}

// servable refuses Go sources because a directory of assets is often a Go package
// too: one that embeds them, or this one, when ./static is zero's own.
func servable(name string) bool {
	if name+"/" == wellKnown {
		return true
	}
	// Windows reads a backslash as a separator, and drops trailing dots and spaces.
	return fs.ValidPath(name) && !strings.ContainsAny(name, "\\\x00") &&
		(name[0] != '.' || strings.HasPrefix(name, wellKnown)) && !strings.Contains(name, "/.") &&
		!strings.EqualFold(path.Ext(strings.TrimRight(name, ". ")), ".go")
}

var errIsDirectory = fmt.Errorf("is a directory: %w", fs.ErrNotExist)

func openRegular(open opener, name string) (file, error) {
	f, err := open(name)
	if err != nil {
		return file{}, missingOr(err)
	}
	info, err := f.Stat()
	body, seeks := f.(io.ReadSeekCloser)
	switch {
	case err != nil:
	case info.IsDir():
		err = errIsDirectory
	case !info.Mode().IsRegular():
		err = fs.ErrNotExist
	case !seeks:
		err = errors.New("static: the file system's files do not implement io.Seeker")
	default:
		return file{ReadSeekCloser: body, name: name, info: info}, nil
	}
	f.Close()
	return file{}, err
}

// missingOr turns every error that a name can cause into fs.ErrNotExist, and
// keeps those of the system, such as a lack of descriptors.
func missingOr(err error) error {
	causedByName := []error{
		fs.ErrNotExist, fs.ErrPermission, fs.ErrInvalid,
		syscall.ENOTDIR, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EINVAL, syscall.ENXIO,
	}
	if slices.ContainsFunc(causedByName, func(target error) bool { return errors.Is(err, target) }) {
		return fs.ErrNotExist
	}
	return fmt.Errorf("static: %w", err)
}

// openInside follows links itself, since os.DirFS would follow them out of its
// directory. It opens nothing but files and directories, since a FIFO would block.
func openInside(fsys fs.FS, name string) (fs.File, error) {
	resolved, links := ".", 0
	for name != "" {
		var part string
		part, name, _ = strings.Cut(name, "/")
		next := path.Join(resolved, part)
		if !fs.ValidPath(next) {
			return nil, fs.ErrNotExist
		}
		info, err := fs.Lstat(fsys, next)
		if err != nil {
			return nil, err
		}
		if info.IsDir() || info.Mode().IsRegular() {
			resolved = next
			continue
		}
		if links++; info.Mode().Type() != fs.ModeSymlink || links > maxLinks {
			return nil, fs.ErrNotExist
		}
		target, err := fs.ReadLink(fsys, next)
		if err != nil || path.IsAbs(target) {
			return nil, cmp.Or(err, fs.ErrNotExist)
		}
		name = target + "/" + name
	}
	return fsys.Open(resolved)
}
