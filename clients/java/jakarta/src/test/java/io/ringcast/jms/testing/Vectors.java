package io.ringcast.jms.testing;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.Map;

/** The test vectors of a page of the docs. */
public final class Vectors {
  private Vectors() {}

  /** Each vector's bytes by its name, for a page such as {@code docs/protocol.md}. */
  public static Map<String, byte[]> of(String page) {
    String text;
    try {
      text = Files.readString(Repository.resolve(page));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    String block = text.split("```vectors\n")[1].split("```")[0];
    Map<String, byte[]> vectors = new LinkedHashMap<>();
    for (String vector : block.replaceAll("#.*", "").strip().split("\n(?=\\S)")) {
      String[] nameAndBytes = vector.split("\\s+", 2);
      vectors.put(nameAndBytes[0], HexFormat.of().parseHex(nameAndBytes[1].replaceAll("\\s", "")));
    }
    return vectors;
  }
}
