package io.ringcast.jms.testing;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * A real broker for one test, on a free loopback port and in a temporary folder. The binary is
 * {@code $RINGCAST_BIN}, or else the checkout's debug build. Failures are unchecked.
 */
public final class Broker implements AutoCloseable {
  private static final int PATIENCE_SECONDS = 60;
  private static final int MAX_LOG_CHARS = 1 << 20;
  private static final String MAIN_FILE = "ringcast.conf";
  private static final Pattern LISTENING = Pattern.compile("listening on ((?:tcp|ssl)://[^\\s,]+)");

  private final Path folder;
  private final Path data;
  private final StringBuffer log = new StringBuffer();
  private final Thread reaper = new Thread(this::kill);
  private volatile Process process;
  private String url;

  private Broker(Path folder, Path data) {
    this.folder = folder;
    this.data = folder.resolve(data);
  }

  /** Starts a broker that allows any destination, and has no multicast channel. */
  public static Broker start() {
    return start(Map.of());
  }

  /**
   * Starts a broker with these files in its configuration folder. It listens on plain TCP, unless
   * {@code ringcast.conf} has a {@code listen} line, and has one core, unless that sets {@code
   * cores}.
   */
  public static Broker start(Map<String, String> filesByName) {
    return start(filesByName, Path.of("data"), null);
  }

  /** With a URL to listen on, it may start as a standby. */
  static Broker start(Map<String, String> filesByName, Path data, String url) {
    try {
      Broker broker = new Broker(Files.createTempDirectory("ringcast-java-"), data);
      broker.url = url;
      for (Map.Entry<String, String> file : filesByName.entrySet()) {
        Files.writeString(broker.folder.resolve(file.getKey()), file.getValue());
      }
      String main = filesByName.getOrDefault(MAIN_FILE, "");
      main = withDefault(withDefault(main, "listen", "tcp://127.0.0.1:0"), "cores", "1");
      Files.writeString(broker.folder.resolve(MAIN_FILE), main);
      Runtime.getRuntime().addShutdownHook(broker.reaper);
      try {
        broker.launch();
      } catch (RuntimeException e) {
        broker.close();
        throw e;
      }
      return broker;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static String withDefault(String main, String key, String value) {
    boolean isSet = Pattern.compile("(?im)^\\s*" + key + "\\s*=").matcher(main).find();
    return isSet ? main : main + "\n" + key + " = " + value + "\n";
  }

  public static String binary() {
    String chosen = System.getenv("RINGCAST_BIN");
    Path path = chosen != null ? Path.of(chosen) : Repository.resolve("target/debug/ringcast");
    return path.toAbsolutePath().toString();
  }

  /** The first address that it listens on, such as {@code tcp://127.0.0.1:40123}. */
  public String url() {
    return url;
  }

  public long pid() {
    return process.pid();
  }

  /** The configuration folder, which is also the working directory of {@link #run}. */
  public Path folder() {
    return folder;
  }

  /** The first megabyte of what the broker has logged. */
  public String log() {
    return log.toString();
  }

  /** Stops the process with its sockets open, as a hung host would. */
  public void freeze() {
    signal("STOP");
  }

  public void thaw() {
    signal("CONT");
  }

  /** Ends it in order, by SIGTERM. */
  public void stop() {
    process.toHandle().destroy();
    await(process.onExit(), "the broker did not stop");
  }

  /** Ends it at once, by SIGKILL. */
  public void kill() {
    if (process != null) {
      process.toHandle().destroyForcibly();
      await(process.onExit(), "the broker did not die");
    }
  }

  /** Kills it if it runs, and starts it again with the same data and {@link #url}. */
  public void restart() {
    kill();
    launch();
  }

  /** Runs a {@code ringcast} command against this broker, and returns its standard output. */
  public String run(String... ringcastArguments) {
    List<String> command = new ArrayList<>(List.of(binary()));
    command.addAll(List.of(ringcastArguments));
    return execute(command);
  }

  @Override
  public void close() {
    kill();
    try {
      Runtime.getRuntime().removeShutdownHook(reaper);
    } catch (IllegalStateException e) {
      // The JVM is already exiting, and the hook finds nothing left to do.
    }
    if (!Files.exists(folder)) {
      return;
    }
    try (Stream<Path> paths = Files.walk(folder)) {
      for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
        Files.delete(path);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void launch() {
    List<String> command =
        new ArrayList<>(List.of(binary(), "serve", "--config", folder.toString()));
    command.addAll(List.of("--data", data.toString(), "--http", "off", "--idle", "sleep"));
    if (url != null) {
      command.addAll(List.of("--listen", url));
    }
    try {
      process =
          new ProcessBuilder(command).directory(folder.toFile()).redirectErrorStream(true).start();
    } catch (IOException e) {
      throw new UncheckedIOException("run `cargo build`, or set RINGCAST_BIN", e);
    }
    BufferedReader lines = process.inputReader(UTF_8);
    CompletableFuture<String> listening = new CompletableFuture<>();
    Thread reader = new Thread(() -> follow(lines, listening), "broker-log");
    reader.setDaemon(true);
    reader.start();
    url = await(listening, "the broker did not start");
  }

  private void follow(BufferedReader lines, CompletableFuture<String> listening) {
    try (lines) {
      for (String line; (line = lines.readLine()) != null; ) {
        if (log.length() < MAX_LOG_CHARS) {
          log.append(line).append('\n');
        }
        Matcher matcher = LISTENING.matcher(line);
        if (matcher.find()) {
          listening.complete(matcher.group(1));
        } else if (line.contains("standing by")) {
          listening.complete(url);
        }
      }
      listening.completeExceptionally(new IOException("the broker has exited"));
    } catch (IOException e) {
      listening.completeExceptionally(e);
    }
  }

  private void signal(String name) {
    execute(List.of("sh", "-c", "kill -" + name + " " + pid()));
  }

  private String execute(List<String> command) {
    try {
      Path output = Files.createTempFile(folder, "command", ".out");
      Path errors = Files.createTempFile(folder, "command", ".err");
      ProcessBuilder builder = new ProcessBuilder(command).directory(folder.toFile());
      builder.environment().put("RINGCAST_SERVER", url);
      Process child =
          builder.redirectOutput(output.toFile()).redirectError(errors.toFile()).start();
      try {
        child.getOutputStream().close();
        if (await(child.onExit(), command + " did not end").exitValue() != 0) {
          throw new IllegalStateException(command + " failed: " + Files.readString(errors));
        }
      } finally {
        child.destroyForcibly();
      }
      return new String(Files.readAllBytes(output), UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private <T> T await(CompletableFuture<T> future, String failure) {
    try {
      return future.get(PATIENCE_SECONDS, SECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new IllegalStateException(failure, e);
    } catch (ExecutionException | TimeoutException e) {
      throw new IllegalStateException(failure + "; its log:\n" + log, e);
    }
  }
}
