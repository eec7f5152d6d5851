// Covers a directory with a FUSE view of itself in which each call takes a millisecond, like a
// round trip to a file server. It serves only what listing and removing need, and ends when it is
// unmounted. Usage: slow-share DIRECTORY
#define _GNU_SOURCE
#define FUSE_USE_VERSION 312
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <stdio.h>
#include <unistd.h>

enum { ROUND_TRIP_MICROSECONDS = 1000, CACHE_SECONDS = 30 };

// Returns the path from the covered directory. Every call begins here, and so waits once.
static const char *reach(const char *path) {
  usleep(ROUND_TRIP_MICROSECONDS);
  return path == NULL ? "" : path[1] == '\0' ? "." : path + 1;
}

static int covered;

static int or_error(int result) { return result == 0 ? 0 : -errno; }

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config) {
  config->use_ino = 1;
  config->hard_remove = 1;
  config->entry_timeout = CACHE_SECONDS;
  config->attr_timeout = CACHE_SECONDS;
  return NULL;
}

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *file) {
  return or_error(fstatat(covered, reach(path), status, AT_SYMLINK_NOFOLLOW));
}

static int on_readdir(const char *path, void *reply, fuse_fill_dir_t add, off_t from,
                      struct fuse_file_info *file, enum fuse_readdir_flags flags) {
  int descriptor = openat(covered, reach(path), O_DIRECTORY);
  DIR *listing = descriptor < 0 ? NULL : fdopendir(descriptor);
  if (listing == NULL) {
    return -errno;
  }
  struct dirent *next;
  while ((next = readdir(listing)) != NULL) {
    add(reply, next->d_name, &(struct stat){.st_ino = next->d_ino, .st_mode = DTTOIF(next->d_type)}, 0, 0);
  }
  return or_error(closedir(listing));
}

static int on_unlink(const char *path) { return or_error(unlinkat(covered, reach(path), 0)); }

static int on_rmdir(const char *path) { return or_error(unlinkat(covered, reach(path), AT_REMOVEDIR)); }

static int on_rename(const char *path, const char *target, unsigned flags) {
  return or_error(renameat2(covered, reach(path), covered, target + 1, flags));
}

int main(int count, char **arguments) {
  if (count != 2 || (covered = open(arguments[1], O_DIRECTORY)) < 0) {
    fputs("usage: slow-share DIRECTORY\n", stderr);
    return 2;
  }
  static const struct fuse_operations served = {
      .init = on_init, .getattr = on_getattr, .readdir = on_readdir,
      .unlink = on_unlink, .rmdir = on_rmdir, .rename = on_rename};
  return fuse_main(3, ((char *[]){arguments[0], "-omax_threads=256", arguments[1], NULL}), &served, NULL);
}
