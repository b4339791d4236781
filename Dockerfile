FROM python:3.14-slim

WORKDIR /src
COPY . .
RUN pip install --no-cache-dir -c requirements.txt . \
    && useradd --uid 10001 --create-home polyrdm \
    && install -d -o polyrdm /data

USER 10001
WORKDIR /data
ENV POLYRDM_DATA_DIR=/data
EXPOSE 8000
ENTRYPOINT ["polyrdm"]
CMD ["serve", "--host", "0.0.0.0"]
