package io.ringcast.jms.testing;

import java.nio.file.Files;
import java.nio.file.Path;

/** Finds the checkout's files, from whichever of its folders the tests run in. */
public final class Repository {
  private Repository() {}

  public static Path resolve(String relative) {
    for (Path folder = Path.of("").toAbsolutePath(); folder != null; folder = folder.getParent()) {
      if (Files.exists(folder.resolve("docs/protocol.md"))) {
        return folder.resolve(relative);
      }
    }
    throw new IllegalStateException("the tests must run inside a checkout of Ringcast");
  }
}
