"""Makes real git repositories for the tests."""

import subprocess


def git(folder, *arguments):
    """Run a git command that must succeed, and return its output."""
    identity = ("-c", "user.name=test", "-c", "user.email=test")
    done = subprocess.run(
        ["git", "-C", folder, *identity, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit_all(folder):
    """Commit every file and return the short hash. A new repository has the branch develop."""
    git(folder, "init", "--quiet", "--initial-branch=develop")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message=all")
    return git(folder, "rev-parse", "--short=12", "HEAD")
