/* Writes one record to greeting.lime. Every rank reads it back, and prints its type and content. */
#include <lemon.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  char written[] = "from lemon", read[sizeof written] = "";
  MPI_Offset size = sizeof written;
  MPI_File file;
  MPI_Init(&argc, &argv);

  MPI_File_open(MPI_COMM_WORLD, "greeting.lime", MPI_MODE_WRONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &file);
  LemonWriter *writer = lemonCreateWriter(&file, MPI_COMM_WORLD);
  lemonWriteRecordHeader(lemonCreateHeader(1, 1, "greeting", size), writer);
  lemonWriteRecordData(written, &size, writer);
  lemonWriterCloseRecord(writer);
  lemonDestroyWriter(writer);
  MPI_File_close(&file);

  MPI_File_open(MPI_COMM_WORLD, "greeting.lime", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
  LemonReader *reader = lemonCreateReader(&file, MPI_COMM_WORLD);
  lemonReaderNextRecord(reader);
  lemonReaderReadData(read, &size, reader);
  printf("%s: %.*s\n", lemonReaderType(reader), (int)sizeof read, read);
  lemonDestroyReader(reader);
  MPI_File_close(&file);
  return MPI_Finalize();
}
