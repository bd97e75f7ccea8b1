package drop

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/redoflow/redoflow/libs/table"
)

const bufferSize = 64 << 10

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	buffers    = sync.Pool{New: func() any { return new([bufferSize]byte) }}
	// diskTurns bounds the work on files, and so the open ones, however many tables there are.
	diskTurns = make(chan struct{}, 16)
)

func onDisk(work func() error) error {
	diskTurns <- struct{}{}
	defer func() { <-diskTurns }()
	return work()
}

// Placement is a file's two names in its folder. Temp is empty if the file was found in place.
type Placement struct {
	Dir  string `json:"dir"`
	Temp string `json:"temp"`
	Name string `json:"name"`
}

func (p Placement) path() string     { return filepath.Join(p.Dir, p.Name) }
func (p Placement) tempPath() string { return filepath.Join(p.Dir, p.Temp) }

// Draft is a file being written under its temporary name. It holds no handle between calls, and after Rest no buffer.
type Draft struct {
	at      Placement
	buffer  *[bufferSize]byte
	held    int
	exists  bool
	size    int64
	crc     uint32
	created table.Instant
}

// Write appends to the file. After an error the draft is fit only for Discard.
func (d *Draft) Write(data []byte) (int, error) {
	if d.held+len(data) > bufferSize {
		if err := d.Rest(); err != nil {
			return 0, err
		}
	}
	d.size += int64(len(data))
	if len(data) > bufferSize {
		return len(data), d.append(data, nil)
	}
	if d.buffer == nil {
		d.buffer = buffers.Get().(*[bufferSize]byte)
	}
	d.held += copy(d.buffer[d.held:], data)
	return len(data), nil
}

// Rest writes out what is buffered, and gives the buffer up.
func (d *Draft) Rest() error {
	if d.buffer == nil {
		return nil
	}
	return d.drain(nil)
}

// Size returns the bytes written so far.
func (d *Draft) Size() int64 { return d.size }

// Describe notes the size, checksum and time of a finished draft in file.
func (d *Draft) Describe(file *File) { file.Bytes, file.CRC, file.Created = d.size, d.crc, d.created }

// Discard removes a draft that was never published. What it cannot remove, the next sweep does.
func (d *Draft) Discard() {
	if d.at.Temp != "" {
		_ = os.Remove(d.at.tempPath())
	}
}

func (d *Draft) drain(then func(*os.File) error) error {
	if d.buffer == nil {
		return d.append(nil, then)
	}
	err := d.append(d.buffer[:d.held], then)
	buffers.Put(d.buffer)
	d.buffer, d.held = nil, 0
	return err
}

// append creates the file only once, so one that was taken away midway is an error and not a shorter file.
func (d *Draft) append(data []byte, then func(*os.File) error) error {
	flags := os.O_WRONLY | os.O_APPEND
	if !d.exists {
		flags |= os.O_CREATE | os.O_EXCL
	}
	d.exists, d.crc = true, crc32.Update(d.crc, castagnoli, data)
	return explain(d.at.Dir, onDisk(func() error {
		file, err := os.OpenFile(d.at.tempPath(), flags, 0o666)
		if err != nil {
			return err
		}
		if _, err = file.Write(data); err == nil && then != nil {
			err = then(file)
		}
		return errors.Join(err, file.Close())
	}))
}

// seal makes the content durable.
func (d *Draft) seal() error {
	return d.drain(func(file *os.File) error {
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if d.created = table.InstantOf(info.ModTime()); info.Size() != d.size {
			return errors.New("another program changed " + file.Name())
		}
		return file.Sync()
	})
}

// adopt gives the draft up for the file under its final name, if that has the same content.
func (d *Draft) adopt(found os.FileInfo) (adopted bool) {
	if !found.Mode().IsRegular() || found.Size() != d.size || onDisk(d.compare) != nil {
		return false
	}
	d.Discard()
	d.at.Temp, d.created = "", table.InstantOf(found.ModTime())
	return true
}

func (d *Draft) compare() error {
	var files [2]*os.File
	for i, path := range []string{d.at.tempPath(), d.at.path()} {
		var err error
		if files[i], err = os.Open(path); err != nil {
			return err
		}
		defer files[i].Close()
	}
	ours, theirs := make([]byte, min(d.size, bufferSize)), make([]byte, min(d.size, bufferSize))
	for left := d.size; left > 0; left -= bufferSize {
		n := min(left, bufferSize)
		_, err := io.ReadFull(files[0], ours[:n])
		if _, other := io.ReadFull(files[1], theirs[:n]); err != nil || other != nil || !bytes.Equal(ours[:n], theirs[:n]) {
			return errors.New("the files differ")
		}
	}
	return nil
}
